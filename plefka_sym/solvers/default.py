"""The default method: the model's own means and log Z, by the cheapest way that is accurate.

It is exact where that is affordable. Otherwise it seeks the model's states from many starts, and
solves them by mean field. A single state that every start reaches is taken at its word, where the
couplings are weak or a check is costly, unless one pair is bound tightly. Otherwise the sampler
referees, and its own answer takes over where mean field fails.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.errors import Unsuitable
from plefka_sym.evaluation.sums import BUDGET
from plefka_sym.models.models import Model
from plefka_sym.solvers.estimate import OPERATIONS_PER_SECOND, Estimate
from plefka_sym.solvers.exact.cheapest import Exact, cheapest_exact
from plefka_sym.solvers.exact.ordering import PER_SITE
from plefka_sym.solvers.job import Job
from plefka_sym.solvers.mean_field.basins import find_basins, has_tight_pair
from plefka_sym.solvers.mean_field.bethe import Propagation
from plefka_sym.solvers.mean_field.mixture import Mixture, mixed, solved
from plefka_sym.solvers.mean_field.tap import Tap
from plefka_sym.solvers.sampling.costs import least_cost
from plefka_sym.solvers.sampling.running import is_affordable, sampling

if TYPE_CHECKING:
    from plefka_sym.solvers.sampling.sampled import Sampled

_EXACT_AT_ONCE, _EXACT_SHARE = 0.04, 0.2
"""The share of the budget that an exact answer is worth: before mean field, and before sampling.

A budget above the default one is for models that need it, and makes no such sum worth more.
"""
_LEAST_ALLOWED = 0.05 * OPERATIONS_PER_SECOND
"""Mean field may take as long as sampling would, or else this, which spares loading a compiler."""
_CHEAP_CHECK = OPERATIONS_PER_SECOND
"""A single state at strong coupling is checked by sampling if that takes only about a second."""
_LAST_DAMPING = 0.8
"""For the last resort, which must settle without acceleration, and need not be precise."""


def default(model: Model, job: Job) -> tuple[Estimate, str]:
    """Return the best estimate within the budget, and why it is that one."""
    whole = min(job.budget.left, BUDGET)
    exact = cheapest_exact(model, _EXACT_SHARE * whole)
    if exact.cost <= _EXACT_AT_ONCE * whole:
        return _summed(exact, job), "the exact answer is affordable"
    if tree := _on_forest(model, job):
        return tree, "the interactions form no cycle"
    job.show("Searching for states", None)
    basins = find_basins(model, job.rng, job.start)
    job.budget.spend(basins.work)
    check = least_cost(model, job.accuracy) if is_affordable(model, job.budget.left) else np.inf
    mixture = None
    if basins.is_whole or check == np.inf:
        mixture = mixed(model, basins.means, job, min(job.budget.left, max(check, _LEAST_ALLOWED)))
    accurate = mixture if mixture and mixture.relative_error <= job.accuracy else None
    is_plain = model.is_gaussian or (
        basins.is_unique and (basins.strain < 1 or check > _CHEAP_CHECK)
    )
    if accurate and is_plain and not has_tight_pair(model):
        return accurate, "every start reached one state, whose neglected terms are small"
    if exact.cost <= _EXACT_SHARE * whole:
        return _summed(exact, job), "the exact answer is affordable"
    if is_affordable(model, job.budget.left):
        return _refereed(model, accurate.means if accurate else basins.means, accurate, job)
    if mixture is None:
        method = Propagation(model) if model.coupling.is_constrained else Tap(model, 1)
        rough = replace(job.settings, damping=_LAST_DAMPING, tolerance=job.accuracy / 10 + 1e-3)
        mixture = Mixture([solved(method, basins.means[0], rough, job.history)])
    if not basins.is_unique:
        mixture.errors = np.maximum(mixture.errors, model.spread)
    return (
        mixture,
        "mean field is all that this model and budget allow, and no sampler has checked it",
    )


def _summed(exact: Exact, job: Job) -> Exact:
    job.show("Summing exactly", exact.cost / OPERATIONS_PER_SECOND)
    job.budget.spend(exact.cost)
    return exact


def _on_forest(model: Model, job: Job) -> Estimate | None:
    """Pass messages on a forest, for no longer than elimination would take."""
    with suppress(Unsuitable):
        count = model.parts(hollow=True)[1].count
        if count >= model.size or not (propagation := Propagation(model)).is_forest:
            return None
        steps = min(PER_SITE * model.size, job.budget.left) / (propagation.cost or 1)
        settings = replace(job.settings, damping=0, max_iterations=int(min(steps, model.size)) + 2)
        beliefs = propagation.run(settings, job.history, propagation.start(None))
        if not beliefs.failure:
            return beliefs
        job.budget.spend(steps * propagation.cost)
        if (exact := cheapest_exact(model, job.budget.left)).cost <= job.budget.left:
            return _summed(exact, job)
    return None


def _refereed(
    model: Model, states: Array, mixture: Mixture | None, job: Job
) -> tuple[Estimate, str]:
    """Sample until that is accurate, or confirms the mixture, or an exact sum would be sooner."""

    def error(sampled: Sampled) -> float:
        return min(sampled.relative_error, _confirmed(mixture, sampled) if mixture else np.inf)

    exact = None
    for sampled, needed in sampling(model, states, job, error):  # noqa: B007
        if needed > _EXACT_SHARE * min(job.budget.left, BUDGET):
            exact = exact or cheapest_exact(model, job.budget.left)
            if exact.cost <= min(needed, job.budget.left):
                return _summed(exact, job), "the exact answer costs less than an accurate sample"
    gap = _confirmed(mixture, sampled) if mixture else np.inf
    if mixture and (
        gap <= max(job.accuracy, sampled.relative_error) or _has_lost(mixture, sampled)
    ):
        mixture.errors = np.maximum(mixture.errors, gap * model.spread)
        if sampled.log_partition_error < abs(mixture.log_partition_error):
            mixture.log_partition = sampled.log_partition
            mixture.log_partition_error = sampled.log_partition_error
        return mixture, "sampling checked the states that mean field found"
    return sampled, "mean field was not shown to be accurate"


def _has_lost(mixture: Mixture, sampled: Sampled) -> bool:
    """Whether the ladders have left a state: they weigh less than the known ones, by 3 errors."""
    doubt = sampled.log_partition_error + abs(mixture.log_partition_error)
    return sampled.log_partition + 3 * doubt < mixture.log_partition


def _confirmed(mixture: Mixture, sampled: Sampled) -> float:
    """Return the accuracy to which a sample agrees with a mixture.

    The states' own means are checked at whatever shares the ladders happen to give them, so the
    check needs no passage between states. Where there is passage, the weights are checked too.
    """
    from plefka_sym.solvers.sampling.sampled import largest_error

    units = sampled.model.units
    residuals = sampled.means - sampled.shares @ mixture.means
    within = max(np.max(np.abs(residuals.mean(axis=0)) / units), largest_error(residuals, units))
    whole = np.max(np.abs(sampled.moments[0] - mixture.moments[0]) / units)
    # The ladders' own weights are allowed twice their error.
    whole = 0 if _has_lost(mixture, sampled) else whole - 2 * sampled.relative_error
    return float(max(within, whole, mixture.relative_error))
