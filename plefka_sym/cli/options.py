"""The arguments, options and output that several commands share."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from plefka_sym.errors import InputError, one_of

if TYPE_CHECKING:
    from plefka_sym.render.text.notation import Notation

Command = TypeVar("Command", bound=Callable[..., Any])
Built = TypeVar("Built")

_SUFFIXES = ("json", "csv", "npz", "npy", "tex", "py", "pdf", "svg", "png", "html", "xlsx", "mat")
WORDS = "plefka_sym.words"
"""The key in click's ``meta`` of the words on the command line."""
STATUS = "plefka_sym.status"
"""The key there of the exit status, which :func:`conclude` sets."""
NUMBERS_MAY_BE_NEGATIVE = {"ignore_unknown_options": True}
"""Context settings under which ``-3`` reaches the check of an order, and is not an option."""
FILE = click.Path(dir_okay=False, path_type=Path)


def stack(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combine click decorators, in the order that ``--help`` lists them."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


class Order(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A whole number; whoever receives it checks its range."""

    name = "order"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        """Read the number, or say what else it is."""
        try:
            return int(value)
        except ValueError:
            if str(value).startswith("--"):
                raise click.NoSuchOption(value, ctx=ctx) from None
            raise InputError(f"the order must be a whole number, not {value!r}") from None


order_argument = click.argument("order", type=Order())
spin_options = stack(
    click.option(
        "--spins",
        default="generic",
        show_default=True,
        metavar="S",
        help="generic, ising, binary, spherical, vector, potts, any prior, or values as in -1,0,1.",
    ),
    click.option("--columns", metavar="S", help="Make it bipartite, with these spins on columns."),
    click.option(
        "--fix",
        type=click.Choice(["variance", "mean", "nothing", "correlation"]),
        default="variance",
        show_default=True,
        help="Fix means and variances; means only; nothing, for log Z; or correlations too.",
    ),
)


def _sizes(ctx: click.Context, param: click.Parameter, text: str) -> list[int]:
    try:
        return [int(x) for x in text.strip("()[] ").split(",")]
    except ValueError:
        raise InputError(f"--bodies takes whole numbers, such as 3 or 2,4, not {text!r}") from None


bodies_option = click.option(
    "--bodies",
    default="2",
    metavar="P",
    callback=_sizes,
    help="The sites in an interaction: 3, or 2,4 for a mixed model.",
)
theory_options = stack(
    spin_options,
    bodies_option,
    click.option(
        "--isotropic",
        is_flag=True,
        help="Couple vector or potts spins by numbers, and not by blocks.",
    ),
)
sums_option = click.option(
    "--distinct/--unrestricted",
    default=None,
    help="Sum over distinct indices, as is usual for pairs of scalars, or as one would in code.",
)
reading_options = stack(
    click.option("--key", metavar="NAME", help="The array to read, in a file of several."),
    click.option("--layout", metavar="WORDS", help="How to read an ambiguous text file."),
)


def _orders(ctx: click.Context, param: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    ends = re.fullmatch(r"\s*(\d{1,3})\s*(?:(?:-|:|\.\.)\s*(\d{1,3}))?\s*", text)
    if not ends or not (orders := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
        raise InputError(f"--orders takes one order, or a range such as 4-6, not {text!r}")
    return orders


def check_orders(orders: range | None, order: int, form: str) -> None:
    """Refuse, before the work, orders that cannot be picked."""
    if orders is not None and (form not in ("text", "latex") or orders[-1] > order):
        raise InputError(f"--orders picks from 0 to {order}, in text or in LaTeX")


def _width(ctx: click.Context, param: click.Parameter, width: float | None) -> float | None:
    if width is not None:
        from plefka_sym.render.text.latex import latex

        latex(width)
    return width


width_option = click.option(
    "--width", type=float, metavar="POINTS", callback=_width, help="The column that LaTeX must fit."
)
paper_options = stack(
    click.option(
        "--orders", metavar="K", callback=_orders, help="Print one order, or a range such as 4-6."
    ),
    width_option,
    click.option(
        "--classes/--no-classes", default=True, help="Note the class of each term of Phi."
    ),
)


def check_folder(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    """Refuse an input file, or a place that cannot be written, before the work starts."""
    if path is not None and path.is_file():
        words = (re.sub(r"^(--[\w-]+=|-o(?=.))", "", word) for word in ctx.meta.get(WORDS, ()))
        if sum(os.path.isfile(word) and path.samefile(word) for word in words) > 1:
            raise InputError(f"{path} is an input; write the result to another file")
    if path is not None and not path.exists() and not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")
    return path


output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=check_folder,
    help="Write to this file, whole or not at all.",
)


def format_option(*formats: str) -> Callable[[Command], Command]:
    """Offer ``--format``; :func:`chosen_format` reads it."""
    text = "The default follows the name of the output file, and is otherwise text."
    return click.option("--format", "form", type=click.Choice(formats), help=text)


def chosen_format(form: str | None, output: Path | None, *formats: str) -> str:
    """Return the format that was asked for, or else the one that the file's name implies."""
    suffix = output.suffix.lower()[1:] if output else ""
    implied = {"tex": "latex", "py": "sympy"}.get(suffix, suffix)
    if form is None and implied not in formats and suffix in _SUFFIXES:
        known = ", ".join(
            f".{ {'latex': 'tex', 'sympy': 'py'}.get(x, x) }" for x in formats if x != "text"
        )
        raise InputError(f"this command cannot write a .{suffix} file; use {known} or .txt")
    return form or (implied if implied in formats else "text")


def emit(lines: Iterable[str], output: Path | None = None) -> None:
    """Write lines to a file, or to stdout."""
    if output is None:
        sys.stdout.writelines(f"{line}\n" for line in lines)
    else:
        from plefka_sym.files.atomic import write_lines

        write_lines(output, lines)


def conclude(lines: Iterable[str], status: int, output: Path | None = None) -> int:
    """Write a verdict, and return its exit status, which holds even if the reader stops early."""
    click.get_current_context().meta[STATUS] = status
    emit(lines, output)
    return status


def emit_formulas(
    lines: Callable[[Notation], Iterable[str]],
    form: str,
    output: Path | None,
    width: float | None = None,
) -> None:
    """Write a listing as text, or as a whole LaTeX document."""
    from plefka_sym.render.text.latex import latex, latex_document
    from plefka_sym.render.text.notation import TEXT

    if form == "latex":  # As in a file, whatever the console's own encoding.
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    emit(
        latex_document(lines(latex(width)), width=width) if form == "latex" else lines(TEXT), output
    )


def shows_progress() -> bool:
    """Whether someone is watching stderr."""
    return sys.stderr.isatty()


def table_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Lay out a table in ASCII, without ever cutting a cell short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=box.ASCII2, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=10_000, color_system=None)
    with console.capture() as captured:
        console.print(table)
    return [line.rstrip() for line in captured.get().splitlines()]


def build(text: str, registry: Mapping[str, Callable[..., Built]], what: str) -> Built:
    """Build a law, a prior or a channel from the text that :func:`parse` reads."""
    import inspect

    name, arguments = parse(text, registry, what)
    signature = inspect.signature(registry[name])
    try:
        signature.bind(**arguments)
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "no parameters"
        raise InputError(f"the {what} {name} takes {takes}: {error}") from None
    return registry[name](**arguments)


def build_law(text: str, *, exact: bool = False) -> Any:
    """Build a law, or a free sum such as ``sk+hopfield:alpha=0.3``.

    If ``exact``, decimals are rationals, and an alpha that is left out is a symbol.
    """
    import inspect

    from plefka_sym.spectra import LAWS, Law

    laws: list[Any] = []
    for part in re.split(r"\+(?=\s*[A-Za-z])", text):
        name, arguments = parse(part, LAWS, "law")
        if exact and not arguments and list(inspect.signature(LAWS[name]).parameters) == ["alpha"]:
            import sympy

            laws.append(LAWS[name](sympy.Symbol("alpha")))  # type: ignore[call-arg]
            continue
        decimals = (
            re.sub(r"\d*\.\d+(?![\deE])", lambda x: str(Fraction(x[0])), part) if exact else part
        )
        laws.append(build(decimals, LAWS, "law"))
    if len(laws) > 1 and not all(isinstance(law, Law) for law in laws):
        raise InputError(f"only the laws of square matrices add, unlike those in {text!r}")
    return sum(laws[1:], laws[0])


def parse(
    text: str, registry: Mapping[str, Callable[..., Any]], what: str
) -> tuple[str, dict[str, Any]]:
    """Read ``name:key=value,…`` as a name in the registry and its keyword arguments.

    A value is an integer, a fraction such as ``1/2``, a decimal, or a list such as
    ``values=-1,0,1``, which runs up to the next key. One value needs no key if it is the first.
    Keys in the plural hold lists of one number, unless one of them has several.
    """
    import inspect

    name, _, rest = text.partition(":")
    name = one_of(name.strip().lower().replace("_", "-"), registry, what)
    key = next(iter(inspect.signature(registry[name]).parameters), "")
    lists: dict[str, list[Any]] = {}
    for item in filter(str.strip, rest.split(",")):
        if "=" in item:
            key, item = (part.strip() for part in item.split("=", 1))
            if key in lists:
                raise InputError(f"{key} is given twice in the {what} {text!r}")
        lists.setdefault(key, []).append(_number(item.strip().strip("[]()"), text))
    plurals = [key for key in lists if key.endswith("s")]
    short = plurals if all(len(lists[key]) == 1 for key in plurals) else []
    return name, {key: x if len(x) > 1 or key in short else x[0] for key, x in lists.items()}


def _number(text: str, whole: str) -> Any:
    try:
        return (
            Fraction(text)
            if "/" in text
            else int(text)
            if text.lstrip("+-").isdigit()
            else float(text)
        )
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{text!r} in {whole!r} is not a number") from None
