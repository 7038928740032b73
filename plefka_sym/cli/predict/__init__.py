"""``plefka predict``: the large-N theory, at one point or over a sweep."""

from __future__ import annotations

import click

from plefka_sym.cli.predict import evolution, replicas, spherical


@click.group(
    commands=[spherical.spherical, replicas.replica, replicas.capacity, evolution.evolution]
)
def predict() -> None:
    """Predict what happens at large N, from a spectrum alone.

    Any one number may be a range START:STOP:COUNT[:log], as in --beta 0.5:2:31 or
    --channel gaussian:variance=1e-4:1:20:log. The suffix of -o picks .csv, .json, or a plot in
    .png, .svg or .pdf.
    """
