"""A linear model as the ladders see it, and the estimate that they give."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.glm import GLM
from plefka_sym.solvers.regression.cavities import cavities, support_count
from plefka_sym.solvers.regression.factors import cavity_of
from plefka_sym.solvers.regression.linear import Linear
from plefka_sym.solvers.sampling.costs import PER_MEASURED_PIECE
from plefka_sym.solvers.sampling.ladders import Record
from plefka_sym.solvers.sampling.sampled import Sampled, largest_error
from plefka_sym.solvers.sampling.system import Mover, System

if TYPE_CHECKING:
    from plefka_sym.solvers.regression.kernel import Arrays

_PER_LIKELIHOOD = 1500
"""The operations of a matrix product that one row's likelihood costs."""
_MOST_STARTS = 6
"""Chains that start where learning ended. The others start from the prior, to be unlike them."""
_DISTINCT = 5
"""Chains whose means of a site differ by fewer widths of its noise may be in one state."""
_HOTTER_RUNGS = 8
"""With few unknowns, these reach the prior. With many, hotter ones have none of the posterior."""


class Collapsed(System):
    """A system whose moves integrate the Gaussian components out.

    Its energy is −|Bx − r|²/2. Its fields are each site's tilt a, its b, and its component. Its
    table is x, x², and each component's probability.
    """

    model: GLM
    recorded = 3

    def __init__(self, linear: Linear, starts: Array) -> None:
        self.linear, self.model, self._starts = linear, linear.model, starts
        self.centre, self.free_log_partition = linear.likeliest, linear.factors.log_scale
        rows, size = self.model.coupling.sizes
        self.sweep_cost = linear.sweep_cost(starts)
        self.measuring_cost = PER_MEASURED_PIECE * linear.logs.size
        if not self.model.channel.is_gaussian:
            self.measuring_cost += rows * (_PER_LIKELIHOOD + 2 * size)
            self.hotter_rungs = _HOTTER_RUNGS

    def mover(self, rng: np.random.Generator) -> Mover:
        from plefka_sym.solvers.regression.kernel import advance

        arrays = self._arrays
        return lambda ladders, record, start: advance(arrays, ladders, record, start, rng)

    @cached_property
    def _arrays(self) -> Arrays:
        from plefka_sym.solvers.regression.kernel import Arrays

        return Arrays.of(self.linear)

    def chains(self, x: Array, sweeps: int, rng: np.random.Generator) -> Record:
        """Run a single chain from each row of x."""
        chains = self.ladders(x.T, [1], [1], 0, 0, self.jumps(x, 0)[0])
        self.mover(rng)(chains, record := self.record(chains, sweeps), 0)
        return record

    def energies(self, x: Array) -> Array:
        columns = self.linear.columns
        return np.asarray(-np.sum((columns[:, :-1] @ x - columns[:, -1:]) ** 2, axis=0) / 2)

    def ordered(self) -> Array:
        return self._starts[:_MOST_STARTS]

    def scales(self, means: Array) -> Array:
        noise = 1 / np.sqrt(self.linear.gram.diagonal()[:-1] + 1e-100)
        return np.asarray(np.clip(np.abs(means).max(axis=0), _DISTINCT * noise, self.model.spread))

    def by_component(self, fields: Array) -> Array:
        """Return each component's probability, mean and variance, given the other sites'."""
        a, b, _ = np.split(fields, 3, axis=-1)
        return np.asarray(self.model.prior.by_component(a, b))

    def measured(self, x: Array, fields: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Average each site over its cavity, or else weigh the draw itself by the true channel."""
        if self.model.channel.is_gaussian:
            p, m, v = self.by_component(fields)
            table = [np.sum(p * m, axis=0), np.sum(p * (m * m + v), axis=0), *p]
            return np.array(table), np.zeros(len(x))
        chosen = np.equal.outer(np.arange(self.linear.logs.shape[1]), fields[:, -x.shape[1] :])
        return np.array([x, x * x, *chosen]), self.linear.log_ratios(x, rng)

    def moments(self, table: Array) -> Array:
        return np.array([table[0], np.maximum(table[1] - table[0] ** 2, 0)])

    def marginals(self, table: Array) -> list[Array]:
        return [self.model.prior.listed(table[2:].T)]


class Regressed(Sampled):
    """A sample of a GLM, whose accuracy governs the components' probabilities too."""

    system: Collapsed

    @cached_property
    def sampling_errors(self) -> tuple[float, float]:
        """The errors that more sampling would mend: of the means, and of the probabilities."""
        probabilities = self.tables[:, 2:].reshape(len(self.tables), -1)
        return largest_error(self.means, self.model.units), largest_error(probabilities, np.ones(1))

    @cached_property
    def errors(self) -> Array:
        return np.asarray(self.sampling_errors[0] * self.model.spread)

    @property
    def probability_error(self) -> float:
        return 1.0 if self.is_partial else self.sampling_errors[1]

    @property
    def relative_error(self) -> float:
        return max(super().relative_error, self.probability_error)

    def _few_draws(self) -> Array:
        """Return as many of the kept draws as can have their supports factorised."""
        x = np.vstack(self.stretch.kept)
        return np.asarray(x[:: -(-len(x) // support_count(self.system.linear))])

    @property
    def cavity(self) -> Array:
        linear = self.system.linear
        if linear.has_tails:  # No support can be integrated.
            moments = linear.input_moments(self.moments[0], np.vstack(self.stretch.kept))
            return cavity_of(linear.model.observations, *moments)
        gaps = self._few_draws()[..., None] - linear.means
        widths = np.maximum(linear.variances, 1e-100)  # An atom is a very narrow Gaussian.
        scores = linear.logs - (gaps**2 / widths + np.log(widths)) / 2
        return cavities(linear, scores.argmax(axis=2), are_drawn=True)

    @property
    def offset(self) -> float:
        return float(self.system.linear.offsets(self.moments[0]))
