"""``plefka predict replica`` and ``capacity``."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from plefka_sym.cli import options
from plefka_sym.cli.parsing import build_prior
from plefka_sym.cli.predict.inputs import (
    EXISTING_FILE,
    Spectrum,
    beta_option,
    family,
    flag,
    shared_options,
    value,
)
from plefka_sym.cli.predict.sweeps import Sweep
from plefka_sym.cli.predict.tables import Prediction, curves, output_format
from plefka_sym.cli.predict.waiting import watched
from plefka_sym.errors import InputError

_prior_option = click.option(
    "--prior", default="ising", show_default=True, metavar="P", help="name:key=value,..."
)
_field_variance_option = value("--field-variance", "0", "The variance of Gaussian random fields.")


@click.command()
@click.argument("law", required=False)
@_prior_option
@beta_option
@value("--field", "0", "The mean of the fields, which beta does not scale.")
@_field_variance_option
@value("--planted", None, "Add X u u^T / N to the law: a mean coupling, or a stored pattern.")
@click.option(
    "--pattern", type=EXISTING_FILE, help="The entries of u, a column each.  [default: all 1]"
)
@flag("--ordered", "Give the state reached from the first pattern, even if it is metastable.")
@flag("--one-step", "Break replica symmetry once, at the optimal block size.")
@value("--block-size", None, "Break it once, at this block size.")
@click.option(
    "--overlaps", type=EXISTING_FILE, help="Give the free entropy at this n x n overlap matrix."
)
@flag("--thresholds", "Add the dynamical and Kauzmann temperatures.")
@shared_options
def replica(
    pattern: Path | None,
    ordered: bool,
    one_step: bool,
    overlaps: Path | None,
    thresholds: bool,
    as_json: bool,
    output: Path | None,
    **given: Any,
) -> int:
    """Solve the replica equations for couplings of spectrum LAW.

    A single solution that is unstable gives exit status 1; a sweep marks such rows.

    Example: plefka predict replica rom --beta 2:20:19 --one-step --thresholds

    Example: plefka predict replica hopfield:alpha=0.01:0.2:20 --beta 50 --planted 1 --ordered
    """
    from plefka_sym import theory
    from plefka_sym.files.arrays import read_matrix
    from plefka_sym.theory.inputs import has_bias
    from plefka_sym.theory.planted import couplings, undirected_law

    output_format(as_json, output)
    spectrum, sweep = Spectrum(given), Sweep(**given)
    one_step |= given["block_size"] is not None
    if overlaps and one_step:
        raise InputError("--overlaps fixes the overlap matrix; drop --one-step and --block-size")
    if overlaps and (pattern or ordered or given["planted"]):
        raise InputError(
            "--overlaps has no planted direction; drop --planted, --pattern, --ordered"
        )
    if thresholds:
        sweep.check_for_thresholds("beta", "block_size")
    Q = None if overlaps is None else read_matrix(overlaps)
    read = undirected_law if overlaps else partial(couplings, pattern=_pattern(pattern))
    start = "ordered" if ordered else None
    points = [(point, build_prior(point["prior"])) for point in sweep]
    # A bias makes the uniform direction matter. Every row follows it, so that their columns agree.
    is_biased = any(has_bias(prior, point.number("field")) for point, prior in points)
    results: list[Any] = []
    with watched(sweep, results):
        for point, prior in points:
            beta, mean, variance = map(point.number, ("beta", "field", "field_variance"))
            planted = {"planted": point.number("planted")} if "planted" in point else {}
            law = spectrum.once(read, point, is_biased=is_biased, **planted)
            sites: dict[str, Any] = {"prior": prior, "field": mean, "field_variance": variance}
            if Q is not None:
                results.append(theory.replicated_free_entropy(law, Q, beta, **sites))
            elif one_step:
                x = point.optional("block_size")
                results.append(theory.one_step_rsb(law, beta, **sites, block_size=x, start=start))
            else:
                results.append(theory.replica_symmetric(law, beta, **sites, start=start))
        found = vars(theory.glass_temperatures(law, **sites)) if thresholds else {}
    if Q is not None:
        plotted = "free_entropy site coupling"
        table = sweep.columns(results, plotted)
    else:
        table, plotted = _tabulated(sweep, results, one_step)
    stable = [Q is not None or result.stable for result in results]
    marks = {name: 1 / T for name, T in found.items() if T and sweep.name == "beta"}
    spins = given["prior"] if sweep.option == "prior" else prior.describe()
    return Prediction(
        f"{spectrum.name}: {spins}; weight exp(beta/2 x.Jx + h.x)",
        table,
        curves(table, plotted, stable=stable, marks=marks),
        {f"{name}_temperature": T for name, T in found.items()},
    ).write(as_json, output, status=int(stable == [False]))


def _tabulated(sweep: Sweep, results: Sequence[Any], one_step: bool) -> tuple[dict[str, Any], str]:
    """Return the columns of some solutions, and the names of those to plot."""
    overlaps = "q0 q1 block_size complexity phase" if one_step else "overlap"
    names = f"beta {overlaps} mean variance free_entropy energy entropy at_number"
    count = len(results[0].order)  # of the directions along which the spins can order
    labels = ["order"] if count == 1 else [f"order_{k + 1}" for k in range(count)]
    table = sweep.columns(results, names)
    table |= {name: [x.order[k] for x in results] for k, name in enumerate(labels)}
    table["verdict"] = [x.verdict for x in results]
    return table, " ".join([*labels[:1], "q1 q0 block_size" if one_step else "overlap entropy"])


@click.command()
@click.argument("law", default="hopfield")
@_prior_option
@value("--beta", "10000", "The inverse temperature.")
@_field_variance_option
@value("--planted", "1", "The strength with which the pattern is stored.")
@click.option("--pattern", type=EXISTING_FILE, help="The pattern's entries.  [default: +1 and -1]")
@options.json_option
@options.output_option
def capacity(pattern: Path | None, as_json: bool, output: Path | None, **given: Any) -> None:
    """Find the load alpha up to which a pattern is retrieved from a memory of spectrum LAW.

    LAW is given without its alpha, and is hopfield by default.

    Example: plefka predict capacity --beta 1.25:20:6:log
    """
    from plefka_sym import theory

    output_format(as_json, output)
    sweep = Sweep(**given)
    results: list[Any] = []
    stored = {} if pattern is None else {"pattern": _pattern(pattern)}
    with watched(sweep, results):
        for point in sweep:
            beta, variance, planted = map(point.number, ("beta", "field_variance", "planted"))
            prior = build_prior(point["prior"])
            settings = {"prior": prior, "field_variance": variance, "planted": planted, **stored}
            results.append(theory.capacity(family(point["law"]), beta, **settings))
    table = sweep.columns(results, "retrieval equilibrium")
    model = f"{given['law']}: replica-symmetric capacity, prior {given['prior']}"
    draw = curves(table, "retrieval equilibrium", ylabel="load α")
    Prediction(model, table, draw).write(as_json, output)


def _pattern(path: Path | None) -> Any:
    """Read patterns as columns. A single row is one pattern."""
    from plefka_sym.files.arrays import read_matrix

    entries = None if path is None else read_matrix(path)
    return entries.T if entries is not None and entries.shape[0] == 1 else entries
