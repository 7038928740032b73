"""The default method on a GLM: the posterior's own means and probabilities.

Mean field answers where the matrix is as its theory assumes. Otherwise the components of the prior
are summed exactly, or sampled: near one state if that is enough, and else by ladders of chains. A
model that allows neither gets the best mean-field state, which is not reliable if linked columns
may hide another.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from plefka_sym.channels import Gaussian
from plefka_sym.errors import ConvergenceError, Unsuitable
from plefka_sym.models.glm import GLM
from plefka_sym.solvers.estimate import OPERATIONS_PER_SECOND, Estimate
from plefka_sym.solvers.exact.cheapest import exact
from plefka_sym.solvers.exact.enumeration import Enumeration
from plefka_sym.solvers.job import Job
from plefka_sym.solvers.mean_field.glm.methods import GVamp
from plefka_sym.solvers.mean_field.search import search
from plefka_sym.solvers.regression.collapsed import Collapsed
from plefka_sym.solvers.regression.factors import LEAST_NOISE
from plefka_sym.solvers.regression.fitting import Fit, evidence
from plefka_sym.solvers.regression.linear import Linear, is_linear
from plefka_sym.solvers.regression.linkage import has_linked_columns
from plefka_sym.solvers.regression.nearby import Visited
from plefka_sym.solvers.regression.planting import hides_a_state
from plefka_sym.solvers.regression.suiting import (
    allows_adatap,
    appearance,
    choices,
    has_uneven_columns,
    is_dilute,
    is_large,
)
from plefka_sym.solvers.regression.supports import Supports
from plefka_sym.solvers.sampling.running import estimates

Named = Callable[[GLM, str], Estimate]
"""Runs a mean-field method."""
_AT_ONCE = OPERATIONS_PER_SECOND
"""An exact sum of this cost is taken without trying anything else."""
_BY_CHAINS = OPERATIONS_PER_SECOND / 10
"""About what learning by chains costs on a small table, once the sampler is loaded anyway."""
_NEARBY = OPERATIONS_PER_SECOND / 2
"""The most to spend on draws near one state: about what loading the compiled sampler takes."""
_STEPS_TO_A_STATE = 150
"""Mean field finds a sharp state in fewer, and may creep towards a broad one for much longer."""
_TO_IMPROVE = 0.1
"""The share of the budget for sampling, where the assumptions of mean field hold."""
_QUIETER = 2 * OPERATIONS_PER_SECOND
"""The most to spend on a search for an optimum with less noise, which most tables do not have."""


def infer(model: GLM, job: Job, named: Named) -> tuple[Estimate, str]:
    """Return the best estimate within the budget, and why it is that one."""
    with suppress(Unsuitable):
        found = exactly(model, min(job.budget.left, _AT_ONCE))
        _ = found.moments  # The sum is lazy, and may yet refuse.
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
    try:
        with job.budget.share(_TO_IMPROVE if is_sound else 1) as budget:
            found = regress(model, replace(job, budget=budget), named, state)
    except Unsuitable as refusal:
        state, reason = (state, reason) if state else _only_state(model, named)
        return state, f"{reason}; {refusal}"
    if rival := _with_less_noise(model, found, named):
        return rival, "the noise is too small to sample, and this state has more evidence"
    if state and is_sound and state.relative_error < found.relative_error:
        return state, reason
    reason = "mean field was not shown to be accurate"
    if not model.observations.is_log_concave:
        reason += "; the likelihood is not log-concave, so there may be other explanations"
    return found, reason


def _only_state(model: GLM, named: Named) -> tuple[Estimate, str]:
    """Return the best mean-field state, which is partial if the effects have other explanations."""
    state, reason = _by_mean_field(model, named)
    # Where there is one state, links harm only the methods with one variance for all the sites.
    is_immune = model.is_gaussian or (model.is_log_concave and state.method == "adatap")
    if state.failure or is_immune:
        return state, reason
    if has_uneven_columns(model.coupling):
        reason += "; its columns differ in size, and one variance cannot serve them all"
    elif not _has_rival(model, state):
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


def _has_rival(model: GLM, state: Estimate) -> bool:
    """Whether linked columns may explain a state's effects in another way."""
    return has_linked_columns(model.fitted(state.model.layers), state.moments)


def _with_less_noise(model: GLM, found: Estimate, named: Named) -> Estimate | None:
    """Where the learned noise is at its floor, return a mean-field state that does better."""
    channel, y = found.model.layers[0].law, model.centred_y
    is_floored = channel.learned and channel.variance < 2 * LEAST_NOISE * np.mean(y**2)
    if is_floored and appearance(model.coupling).is_invariant:
        with suppress(Unsuitable, ConvergenceError):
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
    """Fit the parameters from each start, or with less noise, and finish the highest evidence.

    Without ``named`` the answer is sampled, whatever else it might cost. ``state`` is that of mean
    field, if it has run.
    """
    runs: list[tuple[Estimate, Iterator[Estimate]]] = []
    fits = [*Fit.each(model)]
    for fit in fits:
        with suppress(Unsuitable, StopIteration):
            rival = max((_merit(x) for x, _ in runs), default=-np.inf)
            run = _Start(model, fit, job, named, state).estimates(rival)
            runs.append((next(run), run))
    if not runs and not any(fit.linear.has_enough_noise for fit in fits):
        raise Unsuitable("there is too little noise to sample")
    if not runs:
        raise Unsuitable("the budget does not allow sampling so many sites that are not zero")
    first, rest = max(runs, key=lambda x: _merit(x[0]))
    for fit in [x for x in fits if x.has_chains]:
        with suppress(Unsuitable, StopIteration):
            if better := fit.quieter(job, evidence(first), min(_QUIETER, job.budget.left / 2)):
                fits.append(better)
                run = _Start(model, better, job, named, None).finished()
                runs.append((next(run), run))
                first, rest = runs[-1]
    found = deque(chain([first], rest), maxlen=1)[0]
    # The factors follow one peak of each row's likelihood.
    found.is_partial = len(runs) < len(fits) or not model.observations.is_log_concave
    return found


def _merit(found: Estimate) -> float:
    """Where the evidence cannot tell, the sampled start wins, as it claims less of each column."""
    return evidence(found) + (2 * found.log_partition_error if found.method == "sample" else 0)


@dataclass
class _Start:
    """One start of :func:`regress`. Some of its ladders begin in any mean-field ``state``."""

    model: GLM
    fit: Fit
    job: Job
    named: Named | None
    state: Estimate | None

    def estimates(self, rival: float) -> Iterator[Estimate]:
        """Yield ever better estimates. ``rival`` is the log evidence to beat."""
        fit, model, near = self.fit, self.fit.linear.model, None
        if fit.exact_cost <= (_AT_ONCE if self._is_summed else _BY_CHAINS):
            fit.exactly(self.job, rival)
        elif fit.is_needed and model.is_gaussian and self.named:
            yield (state := self.named(model, "vamp"))  # It is exact but for the variances.
            fit.adopt(state)
        elif model.prior.is_gaussian:
            fit.exactly(self.job, rival)
        elif not (near := self._nearby()) and fit.is_needed:
            fit.by_chains(self.job)
        yield from self.finished(near)

    def finished(self, near: Estimate | None = None) -> Iterator[Estimate]:
        """Yield ever better estimates at the parameters that have been fitted."""
        linear, left = self.fit.linear, self.job.budget.left
        exact = Supports(linear) if self.named and self._is_summed else None
        if exact and exact.cost <= (left if linear.model.prior.is_gaussian else _AT_ONCE):
            self.job.budget.spend(exact.cost)
            yield exact
        else:
            yield from [near] if near else self._tempered(exact)

    @property
    def _is_summed(self) -> bool:
        """Whether the sum over supports is an answer. Otherwise draws must correct the factors."""
        model = self.fit.linear.model
        return bool(model.channel.is_gaussian or model.prior.is_gaussian)

    def _nearby(self) -> Estimate | None:
        """Return an accurate sample near the mean-field state, if one comes before chains could."""
        model, linear = self.model, self.fit.linear
        if not (self.named and model.channel.is_gaussian and linear.is_sparse) or linear.has_tails:
            return None
        is_random = appearance(model.coupling).is_independent and not is_dilute(model.coupling)
        if not (is_random and linear.has_enough_noise) or has_linked_columns(model):
            return None
        steps = min(self.job.settings.max_iterations, _STEPS_TO_A_STATE)
        settings = replace(self.job.settings, max_iterations=steps)
        with suppress(ConvergenceError, Unsuitable):
            scheme, means = GVamp(model), self.job.start
            start = None if means is None else scheme.near(means)
            state = self.state = self.state or search(scheme, settings, self.job.history, start)
            if not (state.failure or state.is_partial or _has_rival(model, state)):
                return self.fit.near(state, self.job, min(_NEARBY, self.job.budget.left))
        return None

    def _tempered(self, exact: Supports | None) -> Iterator[Estimate]:
        """Run ladders until they are accurate, or an exact sum would be sooner."""
        linear, starts, job = self.fit.linear, self.fit.starts, self.job
        if self.state and not self.state.failure and not self.fit.is_needed:
            (mean, variance), usual = self.state.moments, linear.likeliest
            starts = np.where((mean - usual) ** 2 > variance, mean, usual)[None]
        needed = np.inf

        def is_sooner() -> bool:
            return exact is not None and exact.cost <= min(needed, job.budget.left)

        if linear.can_sample(starts, job.budget.left) and linear.has_enough_noise:
            system = Collapsed(linear, starts)
            run = estimates(system, Visited, starts[:1], job, lambda x: max(x.sampling_errors))
            for sampled, needed in run:  # noqa: B007
                yield sampled
                if is_sooner():
                    break
        if exact and is_sooner():
            yield exact


def _by_mean_field(model: GLM, named: Named) -> tuple[Estimate, str]:
    """Try each method that suits a GLM, and return the first to converge or else the closest."""
    failures: list[Estimate] = []
    for method, reason in choices(model):
        with suppress(Unsuitable, ConvergenceError):
            if not (source := named(model, method)).failure:
                tried = (f"{x.method} did not converge" for x in failures)
                return source, ", and ".join([*tried, reason])
            failures.append(source)
    if not failures:
        source = named(model, "amp")
        source.is_partial = True
        return source, "no affordable method suits rows or columns that differ in size or repeat"
    if model.channel.is_gaussian and model.layers[0].is_noiseless:
        source, reason = _by_mean_field(model.replace(channel=Gaussian()), named)
        return source, f"the observations are not exact, so their noise is learned, and {reason}"
    return min(failures, key=lambda x: x.residual), "no method converged, and it came closest"
