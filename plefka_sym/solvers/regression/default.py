"""The default method on a GLM: the posterior's own means and probabilities.

Mean field answers where the matrix is as its theory assumes. Otherwise the components of the prior
are summed exactly, or sampled. A model that allows neither gets the best mean-field state, which is
not reliable if linked columns may hide another.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from plefka_sym.channels import Gaussian
from plefka_sym.errors import ConvergenceError, Unsuitable
from plefka_sym.matrices import Array
from plefka_sym.models.glm import GLM
from plefka_sym.solvers.estimate import OPERATIONS_PER_SECOND, Estimate
from plefka_sym.solvers.exact.cheapest import exact
from plefka_sym.solvers.exact.enumeration import Enumeration
from plefka_sym.solvers.job import Job
from plefka_sym.solvers.regression.factors import LEAST_NOISE
from plefka_sym.solvers.regression.fitting import MOST_STEPS, Fit
from plefka_sym.solvers.regression.linear import Linear, is_linear
from plefka_sym.solvers.regression.linkage import has_linked_columns
from plefka_sym.solvers.regression.planting import hides_a_state
from plefka_sym.solvers.regression.suiting import (
    allows_adatap,
    appearance,
    choices,
    has_uneven_columns,
    is_large,
)
from plefka_sym.solvers.regression.supports import Supports
from plefka_sym.solvers.sampling.running import estimates

Named = Callable[[GLM, str], Estimate]
"""Runs a mean-field method."""
_AT_ONCE = OPERATIONS_PER_SECOND
"""An exact sum of this cost is taken without trying anything else."""
_TO_IMPROVE = 0.1
"""The share of the budget for sampling, where the assumptions of mean field hold."""


def infer(model: GLM, job: Job, named: Named) -> tuple[Estimate, str]:
    """Return the best estimate within the budget, and why it is that one."""
    with suppress(Unsuitable):
        if (found := exactly(model, min(job.budget.left, _AT_ONCE))).moments.size:  # It may refuse.
            return found, "the exact answer is affordable"
    found, reason = _weighed(model, job, named) if is_linear(model) else _only_state(model, named)
    if found.method != "exact" and found.relative_error <= job.accuracy and hides_a_state(found):
        found.is_partial = True
        reason += "; data like these have a narrower state, which is too hard to find"
    return found, reason


def _weighed(model: GLM, job: Job, named: Named) -> tuple[Estimate, str]:
    """Return a mean-field state if it is accurate, and else the better of it and a sample."""
    state, is_sound = None, False
    # A Gaussian prior is better served by the sums.
    if (model.is_log_concave and not model.prior.is_gaussian) or (
        is_large(model) and not has_linked_columns(model)
    ):
        state, reason = _only_state(model, named)
        is_sound = not (state.failure or state.is_partial)
        if is_sound and state.relative_error <= job.accuracy:
            return state, reason
    with suppress(Unsuitable), job.budget.share(_TO_IMPROVE if is_sound else 1) as budget:
        found = regress(model, replace(job, budget=budget), named, state)
        if rival := _with_less_noise(model, found, named):
            return rival, "the noise is too small to sample, and this state has more evidence"
        if not (state and is_sound and state.relative_error < found.relative_error):
            peaks = not model.observations.is_log_concave
            return found, "mean field was not shown to be accurate" + (
                "; the likelihood is not log-concave, so there may be other explanations" * peaks
            )
    return (state, reason) if state else _only_state(model, named)


def _only_state(model: GLM, named: Named) -> tuple[Estimate, str]:
    """Return the best mean-field state, which is partial if the effects have other explanations."""
    state, reason = _by_mean_field(model, named)
    # Where there is one state, links harm only the methods with one variance for all the sites.
    is_immune = model.is_gaussian or (model.is_log_concave and state.method == "adatap")
    if state.failure or is_immune:
        return state, reason
    if has_uneven_columns(model.coupling):
        reason += "; its columns differ in size, and one variance cannot serve them all"
    elif not has_linked_columns(model.fitted(state.model.layers), state.moments):
        return state, reason
    elif model.is_log_concave:
        with suppress(Unsuitable, ConvergenceError):
            if allows_adatap(model) and not (better := named(model, "adatap")).failure:
                return better, "linked columns need one variance for each site"
        reason += "; one variance cannot serve linked columns"
    else:
        reason += "; linked columns may have other explanations, which it cannot weigh"
    state.is_partial = True
    return state, reason


def _with_less_noise(model: GLM, found: Estimate, named: Named) -> Estimate | None:
    """Where the learned noise is at its floor, return a mean-field state that does better."""
    channel, y = found.model.layers[0].law, model.centred_y
    is_floored = channel.learned and channel.variance < 2 * LEAST_NOISE * np.mean(y**2)
    if is_floored and appearance(model.coupling).is_invariant:
        with suppress(ConvergenceError):
            state = named(model, "vamp")
            if not state.failure and state.log_partition > found.log_partition:
                return state
    return None


def exactly(model: GLM, budget: float) -> Estimate:
    """Return the exact answer, or refuse."""
    is_known = not any(layer.is_learning for layer in model.layers)
    if is_linear(model) and model.channel.is_gaussian and is_known:
        found = Supports(Linear(model))
        if found.cost <= min(budget, max(Enumeration(model).cost, _AT_ONCE)):
            return found
    return exact(model, budget)


def regress(model: GLM, job: Job, named: Named | None, state: Estimate | None = None) -> Estimate:
    """Fit the parameters from each start, and finish the one of the highest evidence.

    Without ``named`` the answer is sampled, whatever else it might cost.
    """
    runs: list[tuple[Estimate, Iterator[Estimate]]] = []
    fits = [*Fit.each(model)]
    for fit in fits:
        with suppress(Unsuitable, StopIteration):
            rival = max((_merit(x) for x, _ in runs), default=-np.inf)
            run = _estimates(fit, job, named, state, rival)
            runs.append((next(run), run))
    if not runs:
        raise Unsuitable(
            "this posterior has too many sites that are not zero to sample within the "
            "budget, or too little noise"
        )
    first, rest = max(runs, key=lambda x: _merit(x[0]))
    found = deque(chain([first], rest), maxlen=1)[0]
    # The factors follow one peak of each row's likelihood.
    found.is_partial = len(runs) < len(fits) or not model.observations.is_log_concave
    return found


def _merit(found: Estimate) -> float:
    """Where the evidence cannot tell, the sampled start wins, as it claims less of each column."""
    return found.log_partition + 2 * found.log_partition_error


def _estimates(
    fit: Fit, job: Job, named: Named | None, state: Estimate | None, rival: float
) -> Iterator[Estimate]:
    """Yield ever better estimates from one start."""
    model, cost = fit.linear.model, Supports(fit.linear).cost
    if fit.is_needed and cost * MOST_STEPS / 2 <= _AT_ONCE:
        fit.exactly(job, rival)
    elif fit.is_needed and model.is_gaussian and named:  # VAMP is exact but for the variances.
        yield (point := named(model, "vamp"))
        assert isinstance(point.model, GLM)
        fit.linear = Linear(point.model)
    elif fit.is_needed and model.prior.is_gaussian:
        fit.exactly(job, rival)
    elif fit.is_needed:
        fit.by_sampling(job)
    linear, found = fit.linear, Supports(fit.linear)
    is_exact = model.channel.is_gaussian or model.prior.is_gaussian
    if (
        named
        and is_exact
        and found.cost <= (job.budget.left if model.prior.is_gaussian else _AT_ONCE)
    ):
        job.budget.spend(found.cost)
        yield found
        return
    starts = fit.starts
    if state and not state.failure and not fit.is_needed:
        mean, variance = state.moments
        starts = np.where((mean - linear.likeliest) ** 2 > variance, mean, linear.likeliest)[None]
    yield from _sampled(linear, starts, job, found if named and is_exact else None)


def _sampled(linear: Linear, starts: Array, job: Job, exact: Supports | None) -> Iterator[Estimate]:
    """Sample until that is accurate, or an exact sum would be sooner."""
    signal = np.mean(linear.columns[:, -1] ** 2) * len(linear.columns) / len(linear.factors.targets)
    is_possible = linear.can_sample(starts, job.budget.left)
    needed = 0.0 if is_possible and signal * LEAST_NOISE < 2 else np.inf
    if not needed:
        from plefka_sym.solvers.regression.collapsed import Collapsed, Regressed

        for sampled, needed in estimates(
            Collapsed(linear, starts),
            Regressed,
            starts[:1],
            job,
            lambda x: max(x.spread_of_ladders),
        ):
            yield sampled
            if exact and exact.cost <= min(needed, job.budget.left):
                break
    if exact and exact.cost <= min(needed, job.budget.left):
        yield exact


def _by_mean_field(model: GLM, named: Named) -> tuple[Estimate, str]:
    """Try each method that suits a GLM, and return the first to converge or else the closest."""
    failures: list[Estimate] = []
    for method, reason in choices(model):
        with suppress(Unsuitable, ConvergenceError):
            if not (source := named(model, method)).failure:
                return source, ", and ".join(
                    [*(f"{x.method} did not converge" for x in failures), reason]
                )
            failures.append(source)
    if not failures:
        source = named(model, "amp")
        source.is_partial = True
        return source, "no affordable method suits rows or columns that differ in size or repeat"
    if model.channel.is_gaussian and model.layers[0].is_noiseless:
        source, reason = _by_mean_field(model.replace(channel=Gaussian()), named)
        return source, f"the observations are not exact, so their noise is learned, and {reason}"
    return min(failures, key=lambda x: x.residual), "no method converged, and it came closest"
