"""``plefka fit``."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import plefka_sym as ps
from plefka_sym.cli import options
from plefka_sym.cli.sweeps import PLOTS, save_plot
from plefka_sym.errors import InputError

if TYPE_CHECKING:
    from plefka_sym.learning.fitted import Fitted

_PICTURES = tuple(f".{name}" for name in PLOTS)


def _picture_option(name: str, text: str) -> Callable[[Any], Any]:
    def check(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in _PICTURES:
            raise InputError(f"cannot write {path.name}; a plot is one of {', '.join(_PICTURES)}")
        return options.check_folder(ctx, param, path)

    return click.option(name, type=options.FILE, callback=check, help=text)


@click.command()
@click.argument("samples", type=options.FILE)
@click.option(
    "--method",
    metavar="M",
    help="pseudolikelihood, by default; mean-field, tap, pairs, sessak-monasson, bethe or exact.",
)
@click.option("--order", type=int, metavar="K", help="Use the entropy's series to this order.")
@click.option("--penalty", type=float, help="Default: chosen from the data.")
@click.option("--weights", type=options.FILE, help="A file with a weight for each sample.")
@click.option("--top", type=click.IntRange(0), default=10, show_default=True, help="Pairs to list.")
@click.option(
    "--separation", type=click.IntRange(1), default=1, help="List only pairs this far apart."
)
@click.option("--errors", is_flag=True, help="Give standard errors, from 40 further fits.")
@click.option("--held-out", is_flag=True, help="Give the pseudolikelihood of five held-out folds.")
@_picture_option("--plot", "Draw the model's means and correlations against the data's.")
@_picture_option("--contacts", "Draw the contact map.")
@options.output_option
def fit(
    samples: Path,
    weights: Path | None,
    top: int,
    separation: int,
    errors: bool,
    held_out: bool,
    plot: Path | None,
    contacts: Path | None,
    output: Path | None,
    **settings: Any,
) -> None:
    """Learn couplings from SAMPLES: a table with a row for each, or a FASTA alignment.

    -o MODEL.npz or MODEL.json writes a file that `plefka solve` reads.
    """
    from plefka_sym.files.arrays import read_vector
    from plefka_sym.files.models import check_model_name

    if output:
        check_model_name(output)
    given = None if weights is None else read_vector(weights)
    model = ps.fit(samples, weights=given, progress=options.shows_progress(), **settings)
    if output:
        model.save(output)
    for path, draw in ((contacts, model.plot_contacts), (plot, model.plot_moments)):
        if path:
            _save(draw, path)
    ending = f"Wrote {output}." if output else "Use -o MODEL.npz or MODEL.json to keep the model."
    options.emit([*_summary(model, held_out), *_pairs(model, top, separation, errors), ending])


def _summary(model: Fitted, held_out: bool) -> Iterator[str]:
    lines = [f"Model: {model.describe()}, with the penalty {model.penalty:.3g}.", *model.notes]
    if held_out:
        score, independent = model.held_out()
        lines.append(
            f"Held-out log pseudolikelihood per site: {score:.4f}, against {independent:.4f} "
            "without couplings."
        )
    for line in lines:
        yield from textwrap.wrap(line, 100, subsequent_indent="  ")


def _pairs(model: Fitted, top: int, separation: int, errors: bool) -> list[str]:
    """Tabulate the couplings of spins, and the scores of categories."""
    is_spins, columns = model.J.ndim == 2, {}
    columns["J" if is_spins else "score"] = model.J if is_spins else model.pair_scores
    if errors:
        spread = model.standard_errors(progress=options.shows_progress())
        columns["+-" if is_spins else "mean +- of an entry"] = (
            spread if is_spins else spread.mean((2, 3))
        )
    rows = (
        [
            str(a),
            str(b),
            *(f"{x[model.labels.index(a), model.labels.index(b)]:.3g}" for x in columns.values()),
        ]
        for a, b, _ in model.ranked_pairs(top, separation=separation)
    )
    return options.table_lines(["site", "site", *columns], rows) if top else []


def _save(draw: Callable[[Any], Any], path: Path) -> None:
    from matplotlib.figure import Figure

    draw((figure := Figure(layout="constrained")).subplots())
    save_plot(figure, path, dpi=200)
