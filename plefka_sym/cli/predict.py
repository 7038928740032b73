"""``plefka predict``: the large-N theory, at one point or over a sweep."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import click

import plefka_sym as ps
from plefka_sym.cli import options
from plefka_sym.cli.options import Command
from plefka_sym.cli.sweeps import Prediction, Sweep, number, output_format
from plefka_sym.errors import InputError

Texts = Mapping[str, str]
_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _value(name: str, default: str | None, text: str) -> Callable[[Command], Command]:
    return click.option(name, default=default, show_default=True, metavar="X", help=text)


def _flag(name: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, is_flag=True, help=text)


_beta = _value("--beta", "1", "The inverse temperature.")
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
_shared = options.stack(
    click.option("--matrix", type=_EXISTING_FILE, help="Use this matrix in place of a law."),
    options.reading_options,
    _json,
    options.output_option,
)


@click.group()
def predict() -> None:
    """Predict what happens at large N, from a spectrum alone.

    Any one number may be a range START:STOP:COUNT[:log], as in --beta 0.5:2:31 or
    --channel gaussian:variance=1e-4:1:20:log. The suffix of -o picks .csv, .json, or a plot in
    .png, .svg or .pdf.
    """


@predict.command()
@click.argument("law", required=False)
@_beta
@_value("--variance", "1", "The mean of x^2 on the sphere.")
@_value("--row-variance", None, "The same on the rows of a bipartite model.  [default: 1]")
@_flag("--bipartite", "Take a square matrix as F, and not as symmetric couplings.")
@_shared
def spherical(bipartite: bool, as_json: bool, output: Path | None, **given: Any) -> None:
    """Solve a spherical model: symmetric, or bipartite if LAW is rectangular.

    Example: plefka predict spherical sk --beta 0.5:2:31
    """
    from plefka_sym import theory
    from plefka_sym.theory.spheres import edged

    output_format(as_json, output)
    spectrum, sweep, results = _Spectrum(given), Sweep(**given), []
    bipartite |= given["row_variance"] is not None
    for texts in sweep:
        law = spectrum.at(texts)
        beta: Any = sweep.values if sweep.name == "beta" else _numbers(texts, "beta")[0]
        (columns,) = _numbers(texts, "variance")
        shape = getattr(law, "shape", (0, 0))
        bipartite |= isinstance(law, ps.spectra.RectangularLaw) or shape[0] != shape[1]
        law = spectrum.once(edged, texts, is_bipartite=bipartite)
        if bipartite:
            rows = number(texts.get("row_variance", "1"), "--row-variance")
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
    Prediction(model, table, _curves(table, "free_entropy overlap gap", marks=marks)).write(
        as_json, output
    )


@predict.command()
@click.argument("law", required=False)
@click.option("--prior", default="ising", show_default=True, metavar="P", help="name:key=value,...")
@_beta
@_value("--field", "0", "The mean of the fields, which beta does not scale.")
@_value("--field-variance", "0", "The variance of Gaussian random fields.")
@_value("--planted", None, "Add X u u^T / N to the law: a mean coupling, or a stored pattern.")
@click.option(
    "--pattern", type=_EXISTING_FILE, help="The entries of u, a column each.  [default: all 1]"
)
@_flag("--ordered", "Give the state reached from the first pattern, even if it is metastable.")
@_flag("--one-step", "Break replica symmetry once, at the optimal block size.")
@_value("--block-size", None, "Break it once, at this block size.")
@click.option(
    "--overlaps", type=_EXISTING_FILE, help="Give the free entropy at this n x n overlap matrix."
)
@_flag("--thresholds", "Add the dynamical and Kauzmann temperatures.")
@_shared
def replica(
    pattern: Path | None,
    ordered: bool,
    one_step: bool,
    overlaps: Path | None,
    thresholds: bool,
    as_json: bool,
    output: Path | None,
    **given: Any,
) -> None:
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
    spectrum, sweep = _Spectrum(given), Sweep(**given)
    one_step |= given["block_size"] is not None
    if overlaps and one_step:
        raise InputError("--overlaps fixes the overlap matrix; drop --one-step and --block-size")
    if overlaps and (pattern or ordered or given["planted"]):
        raise InputError(
            "--overlaps has no planted direction; drop --planted, --pattern, --ordered"
        )
    _need_fixed_model(thresholds, sweep, "beta", "block_size")
    Q = None if overlaps is None else read_matrix(overlaps)
    directed, start = partial(couplings, pattern=_pattern(pattern)), "ordered" if ordered else None
    results: list[Any] = []
    for texts in sweep:
        beta, mean, variance = _numbers(texts, "beta", "field", "field_variance")
        prior = options.build(texts["prior"], ps.priors.PRIORS, "prior")
        planted = {"planted": _numbers(texts, "planted")[0]} if "planted" in texts else {}
        read = undirected_law if overlaps else directed
        law = spectrum.once(read, texts, is_biased=has_bias(prior, mean), **planted)
        sites: dict[str, Any] = {"prior": prior, "field": mean, "field_variance": variance}
        if Q is not None:
            results.append(theory.replicated_free_entropy(law, Q, beta, **sites))
        elif one_step:
            x = _numbers(texts, "block_size")[0] if "block_size" in texts else None
            results.append(theory.one_step_rsb(law, beta, **sites, block_size=x, start=start))
        else:
            results.append(theory.replica_symmetric(law, beta, **sites, start=start))
    if Q is not None:
        plotted = names = "free_entropy site coupling"
    else:
        plotted = "q1 q0 block_size" if one_step else "overlap entropy"
        order = "q0 q1 block_size complexity phase" if one_step else "overlap"
        names = f"beta {order} mean variance free_entropy energy entropy at_number verdict"
    table = sweep.columns(results, names)
    if Q is None and (count := len(results[0].order)):
        labels = ["order"] if count == 1 else [f"order_{k + 1}" for k in range(count)]
        verdicts = table.pop("verdict")
        table |= {name: [x.order[k] for x in results] for k, name in enumerate(labels)}
        table["verdict"], plotted = verdicts, f"{labels[0]} {plotted}"
    stable = [Q is not None or result.stable for result in results]
    found = vars(theory.glass_temperatures(law, **sites)) if thresholds else {}
    marks = {name: 1 / T for name, T in found.items() if T and sweep.name == "beta"}
    spins = given["prior"] if sweep.option == "prior" else prior.describe()
    Prediction(
        f"{spectrum.name}: {spins}; weight exp(beta/2 x.Jx + h.x)",
        table,
        _curves(table, plotted, stable=stable, marks=marks),
        {f"{name}_temperature": T for name, T in found.items()},
    ).write(as_json, output)
    if stable == [False]:
        raise click.exceptions.Exit(1)


@predict.command()
@click.argument("law", default="hopfield")
@click.option("--prior", default="ising", show_default=True, metavar="P", help="name:key=value,...")
@_value("--beta", "10000", "The inverse temperature.")
@_value("--field-variance", "0", "The variance of Gaussian random fields.")
@_value("--planted", "1", "The strength with which the pattern is stored.")
@click.option("--pattern", type=_EXISTING_FILE, help="The pattern's entries.  [default: +1 and -1]")
@_json
@options.output_option
def capacity(pattern: Path | None, as_json: bool, output: Path | None, **given: Any) -> None:
    """Find the load alpha up to which a pattern is retrieved from a memory of spectrum LAW.

    LAW is given without its alpha, and is hopfield by default.

    Example: plefka predict capacity --beta 1.25:20:6:log
    """
    from plefka_sym import theory

    output_format(as_json, output)
    sweep, results = Sweep(**given), []
    stored = {} if pattern is None else {"pattern": _pattern(pattern)}
    for texts in sweep:
        beta, variance, planted = _numbers(texts, "beta", "field_variance", "planted")
        prior = options.build(texts["prior"], ps.priors.PRIORS, "prior")
        settings = {"prior": prior, "field_variance": variance, "planted": planted, **stored}
        results.append(theory.capacity(_family(texts["law"]), beta, **settings))
    table = sweep.columns(results, "retrieval equilibrium")
    model = f"{given['law']}: replica-symmetric capacity, prior {given['prior']}"
    draw = _curves(table, "retrieval equilibrium", ylabel="load α")
    Prediction(model, table, draw).write(as_json, output)


@predict.command()
@click.argument("law", required=False)
@click.option("--prior", required=True, metavar="P", help="As in gauss-bernoulli:density=0.1.")
@click.option("--channel", required=True, metavar="C", help="As in gaussian:variance=1e-4.")
@_value("--alpha", None, "Observations per unknown.")
@click.option(
    "--method", type=click.Choice(["amp", "vamp"]), help="By default amp for iid, and else vamp."
)
@_flag("--informed", "Start from the signal, and not from the prior.")
@click.option("--steps", type=click.IntRange(1, 100_000), help="List the error after each step.")
@_flag("--thresholds", "Add the thresholds in alpha. Without --alpha, give them alone.")
@_shared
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
    spectrum, sweep, results = _Spectrum(given), Sweep(**given), []
    _need_fixed_model(thresholds, sweep, "alpha")
    if steps and sweep.name:
        raise InputError(f"--steps follows one run; give {sweep.name} one value, not a range")
    has_alpha = spectrum.fixes_alpha(next(iter(sweep)))
    if has_alpha and (thresholds or given["alpha"]):
        raise InputError(
            f"{spectrum.name} fixes alpha; --alpha and --thresholds need a law without"
        )
    if not (has_alpha or given["alpha"] or (thresholds and not steps)):
        raise InputError("give --alpha, the number of observations per unknown, or --thresholds")
    for texts in sweep:
        prior = options.build(texts["prior"], ps.priors.PRIORS, "prior")
        channel = options.build(texts["channel"], ps.channels.CHANNELS, "channel")
        law = spectrum.once(rotated_law, texts) if has_alpha else _family(texts["law"])
        alpha: Any = _numbers(texts, "alpha")[0] if "alpha" in texts else None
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
    if thresholds and method == "amp" and law is not ps.spectra.IID:
        raise InputError("the thresholds of amp hold for the law iid only; use the method vamp")
    found = vars(theory.thresholds(prior, channel, spectrum=law)) if thresholds else {}
    table = sweep.columns(results, "alpha mse mmse free_entropy optimal") if results else {}
    draw = _curves(table, "mmse mse", ylabel="mean squared error", marks=found, log=True)
    if steps:
        errors = results[0].trajectory(steps).tolist()
        table = {"step": list(range(steps + 1)), "mse": errors}
        draw = lambda ax: plot_trajectory(errors, ax=ax)  # noqa: E731
    model = f"{spectrum.name}: prior {given['prior']}, channel {given['channel']}"
    model += f"; {results[0].method}, {results[0].start} start" if results else ""
    Prediction(model, table, draw, found).write(as_json, output)


class _Spectrum:
    """The law or the matrix of a command. It takes its options out of ``given``."""

    def __init__(self, given: dict[str, Any]) -> None:
        from plefka_sym.files.arrays import read_matrix

        path, key, layout = (given.pop(name) for name in ("matrix", "key", "layout"))
        if (path is None) == (given["law"] is None):
            raise InputError("give either a law, such as sk or iid:alpha=0.5, or --matrix FILE")
        if path is None and (key or layout):
            raise InputError("--key and --layout go with --matrix FILE")
        self.name = given["law"] or path.name
        self.matrix: Any = None if path is None else read_matrix(path, key=key, layout=layout)
        self._known: dict[Any, Any] = {}

    def at(self, texts: Texts) -> Any:
        """Return the matrix, or the law at one point of the sweep."""
        if self.matrix is not None:
            return self.matrix
        return options.build_law(texts["law"])

    def once(self, read: Callable[..., Any], texts: Texts, **settings: Any) -> Any:
        """Return what ``read`` makes of the spectrum, and keep it for the next point."""
        if (key := (texts.get("law"), *settings.items())) not in self._known:
            self._known[key] = read(self.at(texts), **settings)
        return self._known[key]

    def fixes_alpha(self, texts: Texts) -> bool:
        """Whether the ratio M/N is given, so that this is one law and not a family."""
        if self.matrix is not None:
            return True
        _, arguments = options.parse(texts["law"], ps.spectra.LAWS, "law")
        return "alpha" in arguments or "shape" in arguments


def _family(text: str) -> Callable[[float], Any]:
    """Return the function from α to the law that ``text`` names."""

    def law(alpha: float) -> Any:
        joint = "," if ":" in text else ":"
        return options.build(f"{text}{joint}alpha={alpha!r}", ps.spectra.LAWS, "law")

    kind = type(law(1.0))
    return kind if kind in (ps.spectra.IID, ps.spectra.RowOrthogonal) else law


def _pattern(path: Path | None) -> Any:
    """Read patterns as columns. A single row is one pattern."""
    from plefka_sym.files.arrays import read_matrix

    entries = None if path is None else read_matrix(path)
    return entries.T if entries is not None and entries.shape[0] == 1 else entries


def _numbers(texts: Texts, *names: str) -> list[float]:
    return [number(texts[name], "--" + name.replace("_", "-")) for name in names]


def _need_fixed_model(thresholds: bool, sweep: Sweep, *allowed: str) -> None:
    if thresholds and sweep.name not in (None, *allowed):
        raise InputError(f"--thresholds goes with a range of {allowed[0]}, not of {sweep.name}")


def _curves(table: Mapping[str, Any], names: str, **style: Any) -> Callable[[Any], Any]:
    def draw(ax: Any) -> Any:
        from plefka_sym.render.curves import plot_sweep

        x = next(iter(table))
        curves = {name: table[name] for name in names.split() if name != x}
        labels: dict[str, Any] = {"xlabel": _spelt(x), "ylabel": ", ".join(map(_spelt, curves))}
        return plot_sweep(table[x], curves, ax=ax, **(labels | style))

    return draw


def _spelt(name: str) -> str:
    """Write a column's name for an axis: ``law.alpha`` becomes "law α"."""
    from plefka_sym.render.drawing import letter

    return " ".join(map(letter, name.replace(".", "_").split("_")))
