"""Running the sampler until it is accurate, or its budget is spent."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

from plefka_sym.arrays import Array
from plefka_sym.errors import Unsuitable
from plefka_sym.models.factors import is_discrete
from plefka_sym.models.models import Model
from plefka_sym.solvers.estimate import OPERATIONS_PER_SECOND
from plefka_sym.solvers.job import Job
from plefka_sym.solvers.sampling.costs import sweep_cost
from plefka_sym.solvers.sampling.sampled import Sampled
from plefka_sym.solvers.sampling.system import System
from plefka_sym.solvers.sampling.tempering import Tempering

Kind = TypeVar("Kind", bound=Sampled)

_LAYING_OUT = "Laying out the temperatures"
FEWEST_SWEEPS = 10_000
"""It takes about this many to lay the ladders out and to run them at all."""
_ROUNDS_A_RUNG = 50
"""Before this many, replicas cannot have carried news along the ladder a few times."""
_RARE_VISITS = 3
"""Each ladder must have had as many chances to meet a state whose weight is the accuracy."""
_FINEST_WEIGHT = 0.01
"""A finer accuracy than this is left to the error alone, which already asks for longer runs."""
_SHORTEST_STRETCH, _LONGEST_STRETCH = 8, OPERATIONS_PER_SECOND
"""Between estimates: enough rounds to measure twice, and no more work than a second's."""
_MARGIN = 1.2
"""The error is itself noisy, so a run aims at this many times the rounds that it seems to need."""


def can_sample(model: Model) -> bool:
    """Whether the sampler knows every layer's prior."""
    return not model.is_inference and (
        is_discrete(model) or all(x.law.pieces for x in model.layers)
    )


def is_affordable(model: Model, budget: float) -> bool:
    """Whether the sampler takes a model, and can give any answer within a budget."""
    return can_sample(model) and FEWEST_SWEEPS * sweep_cost(model) <= budget


def check_affordable(model: Model, budget: float) -> None:
    """Refuse a model that the sampler does not take, or cannot afford."""
    if model.is_inference:
        raise Unsuitable(
            "sampling a GLM needs a built-in prior, a noisy channel that is not even, and at most "
            "10,000 columns"
        )
    if not can_sample(model):
        raise Unsuitable("sampling needs priors that have `values` or `pieces`")
    if not is_affordable(model, budget):
        raise Unsuitable(
            f"sampling this model needs a budget of {FEWEST_SWEEPS * sweep_cost(model):.0e} "
            "operations or more; give `budget` or `seconds`"
        )


def sampling(
    model: Model, states: Array, job: Job, error: Callable[[Sampled], float]
) -> Iterator[tuple[Sampled, float]]:
    """Load the sampler of any model but a GLM, and return its :func:`estimates`."""
    job.show(_LAYING_OUT, None)
    from plefka_sym.solvers.sampling.coupled import system_of

    return estimates(system_of(model), Sampled, states, job, error)


def estimates(
    system: System, kind: type[Kind], states: Array, job: Job, error: Callable[[Kind], float]
) -> Iterator[tuple[Kind, float]]:
    """Yield ever better estimates, each with the work that the accuracy still seems to need.

    The last one has an ``error`` within the accuracy, or has spent the budget.
    """
    job.show(_LAYING_OUT, None)
    sampler = Tempering(system, states, job.budget.left, job.rng)
    job.budget.spend(sampler.work)
    cost = sampler.round_cost
    fewest = max(_ROUNDS_A_RUNG * sampler.active, _RARE_VISITS / max(job.accuracy, _FINEST_WEIGHT))
    wanted = fewest
    while True:
        room = min(job.budget.left, _LONGEST_STRETCH) / cost
        rounds = math.ceil(
            max(min(wanted - sampler.rounds, sampler.rounds / 2, room), _SHORTEST_STRETCH)
        )
        before, estimate = sampler.rounds, kind(system, sampler.run(rounds))
        job.budget.spend((sampler.rounds - before) * cost)
        size = error(estimate)
        job.history.record(size, estimate.moments)
        # The error falls as the root of the rounds. It may be infinite, but the work must not be.
        growth = _MARGIN * min(size / job.accuracy, 1e6) ** 2 if size > job.accuracy else 1
        wanted = max(fewest, sampler.rounds * growth)
        needed = (wanted - sampler.rounds) * cost
        job.show(
            f"Sampling, error {size:.2g}", min(needed, job.budget.left) / OPERATIONS_PER_SECOND
        )
        yield estimate, needed
        if needed <= 0 or job.budget.left <= 0:
            return
