"""``plefka predict spherical``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import plefka_sym as ps
from plefka_sym.cli.predict.inputs import (
    Spectrum,
    beta_option,
    flag,
    shared_options,
    value,
)
from plefka_sym.cli.predict.sweeps import Sweep
from plefka_sym.cli.predict.tables import Prediction, curves, output_format
from plefka_sym.cli.predict.waiting import watched


@click.command()
@click.argument("law", required=False)
@beta_option
@value("--variance", "1", "The mean of x^2 on the sphere.")
@value("--row-variance", None, "The same on the rows of a bipartite model.  [default: 1]")
@flag("--bipartite", "Take a square matrix as F, and not as symmetric couplings.")
@shared_options
def spherical(bipartite: bool, as_json: bool, output: Path | None, **given: Any) -> None:
    """Solve a spherical model: symmetric, or bipartite if LAW is rectangular.

    Example: plefka predict spherical sk --beta 0.5:2:31
    """
    from plefka_sym import theory
    from plefka_sym.theory.spheres import edged

    output_format(as_json, output)
    spectrum, sweep = Spectrum(given), Sweep(**given)
    results: list[Any] = []
    bipartite |= given["row_variance"] is not None
    with watched(sweep, results):
        for point in sweep:
            law = spectrum.at(point)
            beta: Any = sweep.values if sweep.name == "beta" else point.number("beta")
            columns = point.number("variance")
            shape = getattr(law, "shape", (0, 0))
            bipartite |= isinstance(law, ps.spectra.RectangularLaw) or shape[0] != shape[1]
            law = spectrum.once(edged, point, is_bipartite=bipartite)
            if bipartite:
                rows = point.number("row_variance") if "row_variance" in point else 1.0
                results.append(theory.bipartite_spherical(law, beta, variances=(rows, columns)))
            else:
                results.append(theory.spherical(law, beta, variance=columns))
            if sweep.name == "beta":  # one call has covered the whole range
                break
    table = sweep.columns(results, "beta free_entropy energy overlap gap critical_beta stable")
    table["phase"] = ["paramagnetic" if stable else "condensed" for stable in table.pop("stable")]
    if spectrum.matrix is not None:
        for side, name in enumerate(("critical_low", "critical_high")):
            ends = [result.critical_interval[side] for result in results]
            table[name] = ends * (len(table["beta"]) // len(ends))
    marks = {"critical_beta": results[0].critical_beta} if sweep.name == "beta" else {}
    model = f"{spectrum.name}: spherical, weight exp(beta{' h.Fx' if bipartite else '/2 x.Jx'})"
    draw = curves(table, "free_entropy overlap gap", marks=marks)
    Prediction(model, table, draw).write(as_json, output)
