"""``plefka predict evolution``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import plefka_sym as ps
from plefka_sym.cli.parsing import build_channel, build_prior
from plefka_sym.cli.predict.inputs import (
    Spectrum,
    family,
    flag,
    shared_options,
    value,
)
from plefka_sym.cli.predict.sweeps import Sweep
from plefka_sym.cli.predict.tables import Prediction, curves, output_format
from plefka_sym.cli.predict.waiting import watched
from plefka_sym.errors import InputError


@click.command()
@click.argument("law", required=False)
@click.option("--prior", required=True, metavar="P", help="As in gauss-bernoulli:density=0.1.")
@click.option("--channel", required=True, metavar="C", help="As in gaussian:variance=1e-4.")
@value("--alpha", None, "Observations per unknown.")
@click.option(
    "--method", type=click.Choice(["amp", "vamp"]), help="By default amp for iid, and else vamp."
)
@flag("--informed", "Start from the signal, and not from the prior.")
@click.option("--steps", type=click.IntRange(1, 100_000), help="List the error after each step.")
@flag("--thresholds", "Add the thresholds in alpha. Without --alpha, give them alone.")
@shared_options
def evolution(
    method: str | None,
    informed: bool,
    steps: int | None,
    thresholds: bool,
    as_json: bool,
    output: Path | None,
    **given: Any,
) -> None:
    """Run the state evolution of AMP or VAMP, for matrices of spectrum LAW (iid by default).

    Example: plefka predict evolution --prior ising --channel sign --alpha 0.1:2:39 --thresholds
    """
    from plefka_sym import theory
    from plefka_sym.render.curves import plot_trajectory
    from plefka_sym.theory.inputs import rotated_law

    output_format(as_json, output)
    if given["law"] is None and given["matrix"] is None:
        given["law"] = "iid"
    spectrum, sweep = Spectrum(given), Sweep(**given)
    results: list[Any] = []
    if thresholds:
        sweep.check_for_thresholds("alpha")
    if steps and sweep.name:
        raise InputError(f"--steps follows one run; give {sweep.name} one value, not a range")
    has_alpha = spectrum.fixes_alpha(next(iter(sweep)))
    if has_alpha and (thresholds or given["alpha"]):
        raise InputError(
            f"{spectrum.name} fixes alpha; --alpha and --thresholds need a law without"
        )
    if not (has_alpha or given["alpha"] or (thresholds and not steps)):
        raise InputError("give --alpha, the number of observations per unknown, or --thresholds")
    with watched(sweep, results):
        for point in sweep:
            prior = build_prior(point["prior"])
            channel = build_channel(point["channel"])
            law = spectrum.once(rotated_law, point) if has_alpha else family(point["law"])
            if thresholds and method == "amp" and law is not ps.spectra.IID:
                raise InputError(
                    "the thresholds of amp hold for the law iid only; use the method vamp"
                )
            alpha: Any = point.optional("alpha")
            if has_alpha or alpha is not None:
                alpha = sweep.values if sweep.name == "alpha" else alpha
                start = "informed" if informed else "uninformed"
                results.append(
                    theory.state_evolution(
                        prior, channel, alpha, spectrum=law, method=method, start=start
                    )
                )
            if sweep.name == "alpha":  # one call has covered the whole range
                break
        found = vars(theory.thresholds(prior, channel, spectrum=law)) if thresholds else {}
    table = sweep.columns(results, "alpha mse mmse free_entropy optimal") if results else {}
    draw = curves(table, "mmse mse", ylabel="mean squared error", marks=found, log=True)
    if steps:
        errors = results[0].trajectory(steps).tolist()
        table = {"step": list(range(steps + 1)), "mse": errors}
        draw = lambda ax: plot_trajectory(errors, ax=ax)  # noqa: E731
    model = f"{spectrum.name}: prior {given['prior']}, channel {given['channel']}"
    model += f"; {results[0].method}, {results[0].start} start" if results else ""
    Prediction(model, table, draw, found).write(as_json, output)
