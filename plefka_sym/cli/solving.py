"""``plefka solve`` and ``plefka infer``."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import plefka_sym as ps
from plefka_sym.cli import options
from plefka_sym.cli.comparison import comparison
from plefka_sym.cli.regression import regress
from plefka_sym.cli.sweeps import number
from plefka_sym.errors import ConvergenceError, InputError

if TYPE_CHECKING:
    from plefka_sym.models.models import Model
    from plefka_sym.solvers.solution import Solution


_method_options = options.stack(
    click.option(
        "--method",
        metavar="M",
        help=(
            "exact, sample, or one state by tap, amp, vamp, adatap or bethe. Default: "
            "what it takes."
        ),
    ),
    click.option(
        "--accuracy",
        type=float,
        default=0.02,
        show_default=True,
        help="In units of the prior's spread.",
    ),
    click.option(
        "--seconds", type=float, help="The time allowed. Default: work for about half a minute."
    ),
    click.option(
        "--seed", "rng", type=click.IntRange(0), default=0, help="For the starts and the sampler."
    ),
    click.option(
        "--spectrum", metavar="LAW", help="For vamp: a named law, such as sk or iid:alpha=0.5."
    ),
    click.option(
        "--damping",
        type=float,
        help="The weight of the old iterate; 0 is plain. Default: adaptive.",
    ),
    click.option(
        "--tolerance",
        type=float,
        help="The residual to reach. Default: 1e-9, or sooner where further steps cannot matter.",
    ),
    click.option("--max-iterations", type=int, default=1000, show_default=True),
    click.option("--key", metavar="NAME", help="Which array, or columns, of the matrix's file."),
    click.option("--layout", metavar="WORDS", help="How to read the matrix's text, if ambiguous."),
    click.option("--vector-key", metavar="NAME", help="The same as --key, for the vectors' files."),
    click.option("--vector-layout", metavar="WORDS", help="The same as --layout, for those."),
    click.option("--compare", is_flag=True, help="Tabulate the affordable orders and methods."),
    click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON."),
    options.output_option,
)


@click.command()
@click.argument("couplings", type=options.FILE)
@click.option("--fields", metavar="FILE", help="A file of fields, or one number for all sites.")
@click.option("--beta", default="1", metavar="B", show_default=True)
@click.option(
    "--prior",
    default="ising",
    metavar="P",
    show_default=True,
    help="Such as binary, categorical:q=3, or discrete:values=-1,0,1,weights=1,2,1.",
)
@click.option("--columns", metavar="P", help="Make it bipartite, with this prior on the columns.")
@click.option("--column-fields", metavar="FILE", help="The fields on the columns.")
@click.option(
    "--evidence", type=options.FILE, help="For a .uai file; by default NAME.uai.evid, if it exists."
)
@click.option("--symmetrise", is_flag=True, help="Use (J + J^T)/2.")
@click.option(
    "--as",
    "problem",
    type=click.Choice(["qubo", "max-cut"]),
    help="The weight is exp(-beta x.Q.x) on 0 and 1, or exp(beta times the cut).",
)
@click.option("--order", type=int, metavar="K", help="The order of the TAP equations; implies tap.")
@_method_options
def solve(
    couplings: Path,
    fields: str | None,
    beta: str,
    prior: str,
    columns: str | None,
    column_fields: str | None,
    evidence: Path | None,
    symmetrise: bool,
    problem: str | None,
    **rest: Any,
) -> int:
    """Solve the model with the weight exp(beta/2 x.J.x + h.x), with J read from COUPLINGS.

    A .uai file holds a whole model, as does dimod's .coo, or one that `fit` wrote. -o FILE.MAR
    writes the marginals.
    """
    from plefka_sym.files.models import is_model_file

    files = _Files(rest)
    suffix, has_sites = couplings.suffix.lower(), fields or columns or column_fields or symmetrise
    if problem or (suffix == ".coo" and not files.has_key):
        if has_sites or evidence or prior != "ising":
            raise InputError(f"{couplings.name} holds the whole energy; drop the fields and priors")
        build = ps.qubo if problem == "qubo" else ps.max_cut
        J = files.matrix(couplings, mirror=False) if problem else None
        model = build(J) if problem else ps.read_model(couplings)
        return _run(model.replace(beta=number(beta, "--beta")), **rest)
    if suffix == ".uai" or (not files.has_key and is_model_file(couplings)):
        if has_sites or (prior, beta) != ("ising", "1"):
            raise InputError(
                f"{couplings.name} holds the whole model; drop the fields, priors and --beta"
            )
        return _run(ps.read_model(couplings, evidence), **rest)
    if evidence:
        raise InputError("--evidence goes with a .uai file")
    laws = [options.build(x, ps.priors.PRIORS, "prior") for x in (prior, columns) if x]
    # An edge list names each pair once, as a triangle does, and so may be a QUBO too.
    J = files.matrix(couplings, mirror=bool(columns or symmetrise))
    rows, width = J.values.shape
    is_table = fields and isinstance(laws[0], ps.priors.Categorical)
    h = files.table(Path(str(fields))) if is_table else files.fields(fields, rows)
    if columns:
        pair = h, files.fields(column_fields, width)
        return _run(ps.Bipartite(J, laws, pair, number(beta, "--beta")), **rest)
    if column_fields or rows != width:
        raise InputError(f"a {rows} x {width} matrix with two layers needs --columns PRIOR")
    return _run(ps.Pairwise(J, laws[0], h, number(beta, "--beta"), symmetrise=symmetrise), **rest)


@click.command()
@click.argument("matrix", type=options.FILE)
@click.argument("observations", type=options.FILE, required=False)
@click.option("--target", metavar="NAME", help="Predict this column of MATRIX from the others.")
@click.option("--intercept", is_flag=True, help="Add an unknown constant to MATRIX times x.")
@click.option(
    "--prior",
    metavar="P",
    help="gauss-bernoulli learns density and variance; with :density=0.1, the variance is 1.",
)
@click.option(
    "--channel",
    metavar="C",
    help="gaussian learns its variance; or gaussian:variance=1e-4, sign, logistic, ...",
)
@_method_options
def infer(
    matrix: Path,
    observations: Path | None,
    target: str | None,
    intercept: bool,
    prior: str | None,
    channel: str | None,
    **rest: Any,
) -> int:
    """Infer x from OBSERVATIONS of MATRIX times x, seen through a channel.

    With --target, MATRIX is a table with a header, and there is nothing else to choose.
    """
    if target is not None:
        used = "key", "layout", "as_json", "output", "accuracy", "seconds", "rng"
        if (
            observations
            or prior
            or channel
            or any(rest[x] for x in ("method", "compare", "spectrum"))
        ):
            raise InputError("--target takes one table, and chooses the prior, channel and method")
        return regress(matrix, target, **{name: rest[name] for name in used})
    if not (observations and prior and channel):
        raise InputError("give OBSERVATIONS, --prior and --channel; or one table and --target")
    files = _Files(rest)
    law = options.build(prior, ps.priors.PRIORS, "prior")
    likelihood = options.build(channel, ps.channels.CHANNELS, "channel")
    F = files.matrix(matrix)
    y = files.vector(observations, F.values.shape[0])
    return _run(ps.GLM(F, y, law, likelihood, intercept=intercept), **rest)


class _Files:
    """Reads the inputs as the options say, and takes those options out of ``given``."""

    def __init__(self, given: dict[str, Any]) -> None:
        from plefka_sym.solvers.saving import result_format

        self._matrix = {name: given.pop(name) for name in ("key", "layout")}
        self.has_key = self._matrix["key"] is not None
        self._vector = {name: given.pop(f"vector_{name}") for name in ("key", "layout")}
        if given["output"]:
            result_format(given["output"])

    def matrix(self, path: Path, *, mirror: bool = True) -> Any:
        from plefka_sym.files.arrays import read_named

        return read_named(path, **self._matrix, mirror=mirror)

    def table(self, path: Path) -> Any:
        from plefka_sym.files.arrays import read_named
        from plefka_sym.matrices import to_dense

        table = read_named(path, **self._vector)
        return replace(table, values=to_dense(table.values))

    def vector(self, path: Path, length: int) -> Any:
        from plefka_sym.files.arrays import read_named_vector

        try:
            return read_named_vector(path, length=length, **self._vector)
        except InputError as error:
            message = (
                str(error).replace("--key", "--vector-key").replace("--layout", "--vector-layout")
            )
            raise InputError(message) from None

    def fields(self, text: str | None, length: int) -> Any:
        if text is None:
            return None
        if not Path(text).exists() and not text.strip("0123456789.eE+-/"):
            return number(text, "a field")
        return self.vector(Path(text), length)


def _run(
    model: Model,
    compare: bool,
    as_json: bool,
    output: Path | None,
    spectrum: str | None,
    **settings: Any,
) -> int:
    from plefka_sym.solvers.saving import save_solution, to_json

    law = options.build_law(spectrum) if spectrum else None
    if compare:
        if output or law or settings.pop("method") or settings.pop("order", None):
            raise InputError(
                "--compare prints a table of all methods; drop -o, --method, --order and --spectrum"
            )
        options.emit(comparison(model, settings, as_json))
        return 0
    try:
        solution = ps.solve(model, spectrum=law, progress=options.shows_progress(), **settings)
    except ConvergenceError as error:
        if error.solution is None:
            raise
        solution = error.solution
    # The last iterate of a failed run must not replace an earlier result.
    if output and solution.converged:
        save_solution(solution, output)
    is_good = solution.stable if solution.is_local else solution.reliable
    return options.conclude(
        [to_json(solution)] if as_json else _verdict(solution, output), int(not is_good)
    )


def _verdict(solution: Solution, output: Path | None) -> Iterator[str]:
    for line in solution.verdict():
        yield from textwrap.wrap(line, 100, subsequent_indent="  ")
    if not solution.converged:
        return
    first = solution.mean if solution.mean.ndim == 1 else solution.mean[0]
    label = "Means" if solution.mean.ndim == 1 else "Probabilities at the first site"
    has_labels = solution.model.has_labels and solution.mean.ndim == 1
    names = [f"{x}=" for x in solution.labels[:8]] if has_labels else [""] * 8
    shown = (f"{name}{x:.4g}" for name, x in zip(names, first, strict=False))
    yield f"{label}: {' '.join(shown)}" + " ..." * (len(first) > 8)
    yield f"Wrote {output}." if output else "Use -o FILE.json, .csv or .npz for the full result."
