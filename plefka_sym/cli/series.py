"""``plefka series``."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plefka_sym.cli import options
from plefka_sym.cli.reports import table_lines
from plefka_sym.cli.workers import checkpoint_option, worker_options, workers
from plefka_sym.errors import InputError

if TYPE_CHECKING:
    from plefka_sym.lattices import LatticeSeries

_LONG, _THREADED = 9, 11
"""The orders from which a run is long enough to show its progress, and to repay threads."""
_IF_CONTINUOUS = "if the transition is continuous"
_OFFSET = r"[+-]?\d{1,9}(,[+-]?\d{1,9})*"


@click.command(context_settings=options.NUMBERS_MAY_BE_NEGATIVE)
@click.argument("lattice")
@options.order_argument
@click.option(
    "--spins",
    default="ising",
    show_default=True,
    metavar="S",
    help="ising, or two or more values such as -1,0,1.",
)
@click.option("--weights", metavar="W", help="A weight for each value, such as 1,2,1. Default: 1.")
@click.option("--dimension", type=int, metavar="D", help="Fix d on the hypercubic lattice.")
@click.option("--tanh", is_flag=True, help="Expand in tanh(beta) instead of beta.")
@click.option(
    "--derivative",
    "derivatives",
    type=int,
    multiple=True,
    metavar="N",
    help="Also print the N-th derivative of log Z in the field; chi is the second. Repeatable.",
)
@click.option("--phi", is_flag=True, help="Also print Phi as a function of m.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document, with Phi.")
@options.output_option
@worker_options
@checkpoint_option
def series(
    lattice: str,
    order: int,
    spins: str,
    weights: str | None,
    tanh: bool,
    derivatives: tuple[int, ...],
    phi: bool,
    as_json: bool,
    output: Path | None,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Print the exact high-temperature series on a lattice, up to beta^ORDER.

    LATTICE is chain, square, triangular, cubic, bcc, fcc or hypercubic, or neighbour offsets
    such as "(1,0),(0,1),(1,-1)", whose negatives are implied.
    """
    from plefka_sym.lattices.series import check_degree, lattice_series

    form = options.chosen_format("json" if as_json else None, output, "json")
    derivatives = tuple(sorted({*map(check_degree, derivatives)}))
    shape, spin = _lattice(lattice), _spins(spins, weights)
    with workers(jobs, is_large=order >= _THREADED) as executor:
        progress = order >= _LONG and options.shows_progress()
        found = lattice_series(shape, order, spin, executor=executor, progress=progress, **settings)
    found = found.in_tanh() if tanh else found
    if form == "json":
        options.emit([json.dumps(_document(found, derivatives))], output)
    else:
        options.emit(_lines(found, derivatives, phi), output)


def _lattice(text: str) -> str | list[list[int]]:
    """Read a name, or offsets that brackets, semicolons or spaces set apart."""
    if not re.search(r"\d", text):
        return text
    offsets = [x.strip(",") for x in re.split(r"[][();\s]+", re.sub(r"\s*,\s*", ",", text))]
    if not all(re.fullmatch(_OFFSET, x) for x in offsets if x):
        raise InputError(f'offsets are whole numbers, as in "(1,0),(0,1)", not {text!r:.60}')
    return [[int(n) for n in x.split(",")] for x in offsets if x]


def _spins(spins: str, weights: str | None) -> str | dict[str, str]:
    if weights is None:
        return spins
    values, amounts = (x.strip("[]()").split(",") for x in (spins, weights))
    if not len(values) == len(set(values)) == len(amounts):
        raise InputError(f"--weights {weights} needs as many distinct --spins values, not {spins}")
    return dict(zip(values, amounts, strict=True))


def _document(found: LatticeSeries, derivatives: tuple[int, ...]) -> dict[str, Any]:
    estimate, expansion = found.critical_temperature, found.critical_expansion
    return {
        "version": 1,
        "lattice": found.lattice.name,
        "offsets": found.lattice.offsets or None,
        "dimension": found.dimension,
        "spins": _strings(found.spin.values),
        "weights": _strings(found.spin.weights),
        "order": found.order,
        "variable": found.variable,
        "phi": _strings(found.phi),
        "free_entropy": _strings(found.free_entropy),
        "susceptibility": _strings(found.susceptibility),
        "field_derivatives": {n: _strings(found.field_derivative(n)) for n in derivatives},
        "critical_temperature": estimate and estimate._asdict(),
        "looks_first_order": found.looks_first_order,
        "critical_expansion": expansion and _strings(expansion),
    }


def _lines(found: LatticeSeries, derivatives: tuple[int, ...], with_phi: bool) -> Iterator[str]:
    lattice, spin = found.lattice, found.spin
    offsets = ", ".join(f"({','.join(_strings(x))})" for x in lattice.offsets)
    where = f"neighbours at +/- {offsets}" if offsets else f"dimension {found.dimension or 'd'}"
    values, weights = (", ".join(_strings(x)) for x in (spin.values, spin.weights))
    yield f"Lattice: {lattice.name}, with {where}. Spins: {values}, with weights {weights}."
    yield f"Weight exp(beta sum_bonds x_i x_j + h sum x_i). Coefficients of {found.variable}^k"
    yield "per site, at h = 0:"
    yield ""
    names = {0: "log Z", 1: "m", 2: "chi"}
    shown = sorted({0, 2, *derivatives, *([] if spin.is_symmetric else [1])})
    columns = (_strings(x) for x in (range(found.order + 1), *map(found.field_derivative, shown)))
    header = ["k", *(names.get(n, f"d^{n} log Z/dh^{n}") for n in shown)]
    rows = ([cell.replace("**", "^") for cell in row] for row in zip(*columns, strict=True))
    yield from table_lines(header, rows)
    yield ""
    if with_phi:
        yield from (f"Phi_{k} = {x}".replace("**", "^") for k, x in enumerate(found.phi))
        yield ""
    yield _critical_line(found)


def _critical_line(found: LatticeSeries) -> str:
    if expansion := found.critical_expansion:
        terms = (f"{'-' if c < 0 else '+'} {abs(c)} q^-{n}" for n, c in enumerate(expansion) if n)
        whole = " ".join([str(expansion[0]), *terms]).replace(" 1 q", " q")
        return f"T_c/q = {whole} + O(q^-{len(expansion)}), where q = 2d, {_IF_CONTINUOUS}"
    if found.dimension == 1:
        return "T_c = 0, as in any chain with a finite range"
    if estimate := found.critical_temperature:
        value, spread = estimate
        return f"T_c is about {value:.5g} +/- {spread:.2g}, {_IF_CONTINUOUS}"
    if found.looks_first_order:
        return "No estimate of T_c: the series points to a first-order transition"
    if found.spin.is_symmetric:
        return "No estimate of T_c: the series is too short"
    return "No estimate of T_c: these spins are not symmetric, so h = 0 misses the critical point"


def _strings(numbers: Any) -> list[str]:
    return [str(number) for number in numbers]
