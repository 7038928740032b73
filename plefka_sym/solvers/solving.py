"""``solve``: from a model to a solution."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from plefka_sym.errors import ConvergenceError, InputError, one_of, whole_number
from plefka_sym.evaluation.sums import BUDGET
from plefka_sym.expansion.expansion import Expansion
from plefka_sym.priors.parameters import reals
from plefka_sym.solvers.adatap import AdaTap
from plefka_sym.solvers.amp import Amp
from plefka_sym.solvers.choice import choices
from plefka_sym.solvers.couplings import Vectors
from plefka_sym.solvers.exact import Exact
from plefka_sym.solvers.models import Model
from plefka_sym.solvers.scheme import Scheme
from plefka_sym.solvers.search import History, Iterate, Settings, search
from plefka_sym.solvers.solution import Solution
from plefka_sym.solvers.starts import check_normalisable, tilts_at
from plefka_sym.solvers.tap import Tap
from plefka_sym.solvers.vamp import Vamp

_TRIAL_ITERATIONS = 250
METHODS = ("tap", "amp", "vamp", "adatap", "exact")


def solve(
    model: Model,
    method: str | None = None,
    *,
    order: int | None = None,
    expansion: Expansion | None = None,
    spectrum: Any = None,
    start: Any = None,
    damping: float | None = None,
    tolerance: float = 1e-9,
    max_iterations: int = 1000,
    callback: Callable[[Iterate], object] | None = None,
    budget: float = BUDGET,
) -> Solution:
    """Estimate a model's means, variances and log Z.

    Parameters
    ----------
    method
        ``"tap"``, ``"amp"``, ``"vamp"``, ``"adatap"`` or ``"exact"``. Left out, it is the most
        accurate one that is affordable and suits the matrix, with others in reserve. A named
        method never falls back.
    order, expansion
        For ``tap``: the order, 2 by default; or your own selection of terms, to which the
        first-order term is always added.
    spectrum
        For ``vamp``: a law whose R-transform replaces that of the matrix's own eigenvalues.
    start
        An earlier solution, or an array of means.
    damping
        The weight of the old iterate, so 0 is the plain iteration. Left out, the loop damps and
        accelerates when the residual stalls, and may try several starts.
    tolerance
        On the undamped residual: the largest change of a moment, in its layer's own units.
    max_iterations
        For each start.
    callback
        Called after each step with its ``iteration``, ``residual``, ``mean`` and ``variance``.
    budget
        The most operations in one step of ``tap``, or in all of ``exact``.

    Raises
    ------
    ConvergenceError
        If no fixed point is found. Its ``solution`` holds the last iterate.

    Examples
    --------
    >>> from plefka_sym import Pairwise
    >>> model = Pairwise([[0, 1], [1, 0]], fields=[0.5, 0], beta=0.3)
    >>> [round(float(solve(model, order=k).mean[1]), 4) for k in (1, 2, 5)]
    [0.1478, 0.1283, 0.1346]
    >>> round(float(solve(model).mean[1]), 4)
    0.1346
    """
    if not isinstance(model, Model):
        raise InputError(
            f"solve takes a Pairwise, Bipartite or GLM model, not {type(model).__name__}"
        )
    options = {"order": order, "expansion": expansion, "spectrum": spectrum}
    for name, implied in (("order", "tap"), ("expansion", "tap"), ("spectrum", "vamp")):
        if options[name] is not None:
            if method not in (None, implied):
                raise InputError(f"{name} belongs to the method {implied}, not to {method}")
            method = implied
    if damping is not None and not 0 <= reals(damping, "damping", dimensions=0) < 1:
        raise InputError(
            f"damping is the weight of the old iterate, from 0 to below 1, not {damping}"
        )
    tolerance = float(reals(tolerance, "tolerance", "at least 0", 0))
    settings = Settings(
        damping, tolerance, whole_number(max_iterations, "max_iterations", 1), callback
    )
    check_normalisable(model)
    if method is not None:
        return _solve(model, one_of(method, METHODS, "method"), settings, start, budget, **options)

    failures: list[str] = []
    first: ConvergenceError | None = None
    brief = replace(settings, max_iterations=min(settings.max_iterations, _TRIAL_ITERATIONS))
    for name, reason, suggested in choices(model):
        try:
            solution = _trial(model, name, suggested, brief, settings, start, budget)
        except InputError:
            if name != "tap" and not (name == "exact" and model.layers[-1].extent is None):
                raise
            continue  # Too costly at this order, or a noiseless channel has no density.
        except ConvergenceError as error:
            first = first or error
            failures.append(f"{name} did not converge")
            continue
        return solution.because(", and ".join([*failures, reason]))
    raise first or InputError(
        "no method is both affordable and suited to this matrix, whose columns differ in size and "
        "are correlated; rescale the columns, or name a method"
    )


def _trial(
    model: Model,
    method: str,
    order: int | None,
    brief: Settings,
    full: Settings,
    start: Any,
    budget: float,
) -> Solution:
    """Run briefly, since other methods wait, and go on only if the run is close to converging."""
    try:
        return _solve(model, method, brief, start, budget, order=order)
    except ConvergenceError as error:
        if (
            brief == full
            or error.solution is None
            or not full.tolerance < error.solution.residual < 1e-4
        ):
            raise
        return _solve(error.solution.model, method, full, error.solution, budget, order=order)


def _solve(
    model: Model, method: str, settings: Settings, start: Any, budget: float, **options: Any
) -> Solution:
    history = History()
    if method == "exact":
        exact = Exact(model)
        if np.isinf(exact.cost):
            raise InputError(
                "the exact method needs known parameters, and discrete or mixture priors"
            )
        if exact.cost > budget:
            raise InputError(
                f"the exact answer costs {exact.cost:.0e} operations; the budget is {budget:.0e}"
            )
        return Solution.of(exact, history)
    makers: dict[str, Callable[[], Scheme]] = {
        "tap": lambda: Tap(model, options.get("order"), options.get("expansion"), budget),
        "amp": lambda: Amp(model),
        "vamp": lambda: Vamp(model, options.get("spectrum")),
        "adatap": lambda: AdaTap(model),
    }
    scheme = makers[method]()
    point = search(scheme, settings, history, _tilts(scheme, start))
    solution = Solution.of(point, history)
    if point.failure:
        hint = _noise_hint(solution) if model.is_inference else ""
        raise ConvergenceError(f"{method} found no fixed point: {point.failure}{hint}", solution)
    return solution


def _noise_hint(solution: Solution) -> str:
    """Name the usual cause of a failure with a noiseless channel."""
    channel, _ = solution.model.layers
    omega = solution.model.coupling.onto(0, solution.mean)
    with np.errstate(all="ignore"):
        log_likelihoods = channel.moments(np.array([0 * omega, omega]), 0)
    if channel.law.labels is None or not (wrong := np.isneginf(log_likelihoods).sum()):
        return ""
    return (
        f". {wrong} labels disagree with the last iterate, which a noiseless channel forbids; "
        "if labels may be flipped, use the probit or the logistic channel"
    )


def _tilts(scheme: Scheme, start: Any) -> Vectors | None:
    """Turn a user's start into tilts."""
    if start is None:
        return None
    means = reals(start.mean if isinstance(start, Solution) else start, "start")
    if means.size not in (1, scheme.model.size):
        raise InputError(f"start has {means.size} sites, but the model has {scheme.model.size}")
    if (
        isinstance(start, Solution)
        and start.method != "exact"
        and start.model.coupling.sizes == scheme.coupling.sizes
    ):
        return start.tilts
    return tilts_at(scheme, np.broadcast_to(means, scheme.model.size))
