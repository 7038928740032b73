"""``plefka expand``, ``derive`` and ``diagrams``."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

import plefka_sym as ps
from plefka_sym.cli import options
from plefka_sym.cli.workers import worker_options, workers

_SETTINGS = options.NUMBERS_MAY_BE_NEGATIVE
_EXPANSION_FORMATS = ("text", "latex", "sympy", "json")


@click.command(context_settings=_SETTINGS)
@options.order_argument
@options.spin_options
@click.option("--only", metavar="CLASS", help="Keep one class of diagrams, as in `diagrams`.")
@options.format_option(*_EXPANSION_FORMATS)
@options.output_option
@worker_options
def expand(
    order: int,
    only: str | None,
    form: str | None,
    output: Path | None,
    jobs: int | None,
    **spins: Any,
) -> None:
    """Print the expansion of the free entropy up to beta^ORDER."""
    from plefka_sym.diagrams import class_test
    from plefka_sym.files.expansions import json_lines
    from plefka_sym.render.formulas import latex_document
    from plefka_sym.render.listings import LATEX, TEXT, expansion_lines

    if only:
        class_test(only)
    with workers(jobs, is_large=order >= 11) as executor:
        progress = order >= 11 and options.shows_progress()
        phi = ps.expand(order, **spins, executor=executor, progress=progress)
    phi = phi.select(only) if only else phi
    writers: dict[str, Callable[[], Iterable[str]]] = {
        "text": lambda: expansion_lines(phi, TEXT),
        "latex": lambda: latex_document(expansion_lines(phi, LATEX)),
        "sympy": lambda: [str(phi.to_sympy())],
        "json": lambda: json_lines(phi),
    }
    options.emit(writers[options.chosen_format(form, output, *_EXPANSION_FORMATS)](), output)


@click.command(context_settings=_SETTINGS)
@options.order_argument
@options.spin_options
@click.option(
    "--moments", is_flag=True, help="Also write the formula in moments, as the paper does."
)
@options.format_option("text", "latex")
@options.output_option
def derive(order: int, moments: bool, form: str | None, output: Path | None, **spins: Any) -> None:
    """Derive one order with the U operator, and show what cancels."""
    from plefka_sym.render.formulas import latex_document
    from plefka_sym.render.ledger import LATEX, TEXT, derivation_lines

    is_latex = options.chosen_format(form, output, "latex") == "latex"
    style = LATEX if is_latex else TEXT
    lines = derivation_lines(ps.derive(order, **spins), style, None, moments=moments)
    options.emit(latex_document(lines) if is_latex else lines, output)


@click.command(context_settings=_SETTINGS)
@options.order_argument
@click.option(
    "--only", metavar="CLASS", help="eulerian, strongly_irreducible, cactus or simple_cycle."
)
@click.option("--kind", default="symmetric", metavar="K", help="symmetric, bipartite or directed.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@options.output_option
def diagrams(order: int, only: str | None, kind: str, as_json: bool, output: Path | None) -> None:
    """List the connected diagrams that have ORDER edges."""
    found = ps.enumerate_diagrams(order, only, kind=kind)
    if as_json:
        rows = [
            {"edges": x.edges, "automorphisms": x.automorphisms, "classes": x.classes}
            for x in found
        ]
        document = {"version": 1, "order": order, "kind": kind, "diagrams": rows}
        options.emit([json.dumps(document)], output)
        return
    cells = ((str(x), str(x.vertices), str(x.automorphisms), x.category) for x in found)
    table = options.table_lines(["edges", "vertices", "automorphisms", "class"], cells)
    options.emit([*table, f"{len(found):,} {kind} diagrams of order {order}"], output)
