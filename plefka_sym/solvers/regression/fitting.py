"""Learning a GLM's parameters by expectation-maximisation, and fitting its channel's factors.

A weak hyperprior keeps the optimum finite. It is one more site, spread evenly over the prior's
components at the size that makes Fx as large as y. Unless y is labels, which may be separable, its
Gaussian parts count for a hundredth. A learned noise is at least 10⁻⁹ of the variance of y.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plefka_sym.errors import Unsuitable
from plefka_sym.matrices import Array
from plefka_sym.models.glm import GLM
from plefka_sym.priors.composite import Composite
from plefka_sym.solvers.job import Job
from plefka_sym.solvers.regression.factors import LEAST_NOISE, Factors
from plefka_sym.solvers.regression.linear import Linear, component_table
from plefka_sym.solvers.regression.supports import Supports
from plefka_sym.solvers.sampling.costs import LADDERS

_LEAST_CAVITY = 0.02
"""The least share of the precision of a row's Fx that a few samples can tell from none."""
MOST_STEPS = 200
"""Of a fit by exact sums, each of which goes over all the supports."""
_SETTLED = 1e-4
"""A change in the log evidence."""
_WATCHED = 10
"""Steps in which that change must have fallen, before it bounds the further ones."""
_SWEEPS = (*[2] * 50, *[4] * 8, 16, 16)
"""In each step of learning from samples: few while the parameters travel, and then many."""


class Fit:
    """One start's way to a model whose parameters all have values."""

    def __init__(self, model: GLM, prior: Composite, reference: Composite) -> None:
        self._size = float(np.mean(model.centred_y**2)) or 1.0
        self._pseudo = np.array(component_table(reference, model.size)).swapaxes(1, 2)[:, :, None]
        channel = (
            model.channel.with_noise(self._size / 2) if model.channel.unknown else model.channel
        )
        model = model.replace(prior=prior, channel=channel)
        V = model.coupling.squares_onto(0, np.full(model.size, model.prior.second_moment))
        self.linear = Linear(
            model, Factors.matching(model.observations, np.array([-V, model.observations.own[1]]))
        )
        self.starts = self.linear.likeliest[None]
        """Configurations that are typical of the posterior, if it was sampled."""

    @classmethod
    def each(cls, model: GLM) -> Iterator[Fit]:
        """Yield one for each start."""
        M, N = model.coupling.sizes
        priors = [model.prior]
        if model.prior.unknown:
            priors = model.prior.guesses(model.second_moment, M / N, N)
        return (cls(model, prior, priors[-1]) for prior in priors)

    @property
    def is_needed(self) -> bool:
        """Whether there is anything to learn or to fit."""
        model = self.linear.model
        return bool(model.prior.learned or model.channel.learned or not model.channel.is_gaussian)

    def exactly(self, job: Job, rival: float) -> None:
        """Iterate with exact sums, while the log evidence may yet reach another start's."""
        last, is_learning = np.inf, self.linear.model.prior.learned
        changes: list[float] = []
        for left in reversed(range(MOST_STEPS)):
            found = Supports(self.linear)
            job.budget.spend(found.cost)
            job.history.record(change := abs(found.log_partition - last), found.moments)
            if change < _SETTLED * (1 if is_learning else 1e-4) or job.budget.left < found.cost:
                return
            last, changes = found.log_partition, [*changes[1 - _WATCHED :], change]
            # Steps that keep shrinking cannot gain more than this.
            is_slowing = len(changes) == _WATCHED and all(np.diff(changes) < 0)
            if is_slowing and last + left * change < rival:
                return
            self._step(found.by_component()[:, :, None], *found.input_moments())

    def by_sampling(self, job: Job) -> None:
        """Iterate with a few sweeps of some chains."""
        from plefka_sym.solvers.regression.collapsed import Collapsed

        x = self.starts.repeat(LADDERS, axis=0)
        for sweeps in _SWEEPS:
            if not self.linear.can_sample(x, job.budget.left):
                raise Unsuitable("too many effects are not zero for the budget to sample them")
            system = Collapsed(self.linear, x)
            chains = system.ladders(x.T, [1], [1], 0, 0, system.jumps(x, 0)[0])
            system.mover(job.rng)(chains, record := system.record(chains, sweeps), 0)
            job.budget.spend(sweeps * LADDERS * (system.sweep_cost + system.measuring_cost))
            draws, x = record.x.reshape(-1, x.shape[1]), record.x[-1]
            root = (draws - (mean := draws.mean(axis=0))) / np.sqrt(len(draws))
            posterior = system.by_component(record.fields.reshape(len(draws), -1))
            self._step(posterior, *self.linear.input_moments(mean, root))
        self.starts = x

    def _step(self, posterior: Array, mean: Array, variance: Array) -> None:
        """Learn from the sites' (3, components, samples, sites), and from the inputs' moments."""
        old, model = self.linear, self.linear.model
        prior, channel = model.prior, model.channel
        if prior.learned:
            is_used = old.weights.T[:, None] > 0
            counts = np.where((channel.labels is None) & (self._pseudo[2] > 0), 0.01, 1)
            self._pseudo[0] = is_used / is_used.sum() * posterior.shape[2] * counts
            prior = prior.fitted(np.concatenate([posterior, self._pseudo], axis=2))
        if channel.learned:
            squares = np.mean((model.y - mean) ** 2 + variance)
            channel = channel.with_noise(squares + LEAST_NOISE * self._size)
        model = model.replace(prior=prior, channel=channel)
        cavity = old.factors.cavity(mean, variance, _LEAST_CAVITY)
        self.linear = Linear(model, Factors.matching(model.observations, cavity, old.factors), old)
