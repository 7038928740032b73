"""``plefka verify``: the paper's identities for a law, or whether they apply to a matrix."""

from __future__ import annotations

import json
import os
from pathlib import Path

import click

from plefka_sym.cli import options
from plefka_sym.cli.parsing import build_law
from plefka_sym.cli.plots import plot_option, plotting
from plefka_sym.cli.workers import worker_options, workers
from plefka_sym.errors import InputError
from plefka_sym.identities import GROUPS


@click.command()
@click.argument("law", required=False)
@click.option(
    "--matrix",
    type=options.FILE,
    help="Test whether this matrix looks rotationally invariant.",
)
@options.reading_options
@click.option(
    "--kind",
    type=click.Choice(["symmetric", "directed", "bipartite"]),
    help="Say bipartite for a square matrix that couples two layers.",
)
@click.option("--symmetrise", is_flag=True, help="Test (J + J^T)/2.")
@click.option(
    "--only", multiple=True, metavar="GROUP", help=f"One of {', '.join(GROUPS)}. May be repeated."
)
@click.option(
    "--rng", type=click.IntRange(0), default=0, show_default=True, metavar="SEED", help="The seed."
)
@options.json_option
@plot_option("--plot", "Draw the convergence with N, or a matrix's gaps, as .png, .svg or .pdf.")
@worker_options
def verify(
    law: str | None,
    matrix: Path | None,
    key: str | None,
    layout: str | None,
    kind: str | None,
    symmetrise: bool,
    only: tuple[str, ...],
    rng: int,
    as_json: bool,
    plot: Path | None,
    jobs: int | None,
) -> int:
    """Check the free-cumulant identities, one row for each.

    A LAW such as marchenko-pastur:alpha=1/2 or row-orthogonal:alpha=0.3 gets the rows that concern
    it. With --matrix, ask instead whether a matrix's diagrams look like those of its random
    rotations, so that the resummed equations apply. The status is 1 if a row fails.
    """
    from plefka_sym.files.arrays import read_matrix
    from plefka_sym.identities import verification
    from plefka_sym.spectra import LAWS

    subject = None
    if matrix is not None:
        if law is not None:
            raise InputError("give either a LAW or --matrix, not both")
        subject = read_matrix(matrix, key=key, layout=layout)
    elif key or layout or kind or symmetrise:
        raise InputError("--key, --layout, --kind and --symmetrise go with --matrix FILE")
    elif law is not None:
        if law.partition(":")[0] not in LAWS and "." in law and os.path.isfile(law):
            raise InputError(f"{law} is a file, not a law; write --matrix {law}")
        subject = build_law(law)
    with workers(jobs, is_large=matrix is None) as executor:
        report = verification.verify(
            subject,
            rng=rng,
            only=",".join(only) if only else None,
            kind=kind,
            symmetrise=symmetrise,
            executor=executor,
            progress=options.shows_progress(),
        )
    text = json.dumps(report.to_dict(), allow_nan=False) if as_json else str(report)
    status = options.conclude([text], int(not report.passed))
    if plot is not None:
        with plotting(plot, dpi=120) as figure:
            report.plot(figure)
    return status
