"""Importance sampling of the supports near one state, which needs no chains and no compiler.

Each site's component is drawn on its own, and the support is then given its exact weight. That
serves where the posterior is sharp, so that the sites are nearly independent. The draws cannot see
another state, so the error includes a bound on the weight that chance could give to one.

The same exact weights put a floor under the log Z of a sample by ladders.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.solvers.regression.collapsed import Collapsed, Regressed
from plefka_sym.solvers.regression.given import Given
from plefka_sym.solvers.regression.linear import Linear
from plefka_sym.solvers.sampling.sampled import Stretch

_SURPRISES = 0.5
"""In a draw, this many sites take a component at random, so that the proposal rules out none."""
_SURE = 1e-3
"""The draws tell nothing of supports that lack an effect, if these seem to have less weight."""
_EVEN = 0.5
"""The least effective number of draws, over their number. Below it, rare draws weigh too much."""
_LUCK = 10
"""By Markov's inequality, one matrix in this many gives chance so many times its mean weight."""
_GRID, _STEEPEST = 200, 1e3
"""The noises and the slopes tried in that bound, and how far the slopes reach beyond the noises."""
_PER_DRAW, _PER_COMPONENT, _PER_ENTRY = 4e5, 2000, 8
"""The operations of a matrix product: for a draw, to weigh a component, and for an entry of QᵀB."""


def draw_cost(linear: Linear, proposal: Array) -> float:
    """Return the work in drawing and weighing one support."""
    entries = np.sum(proposal * (linear.variances > 0)) * linear.columns.size
    return float(_PER_DRAW + _PER_COMPONENT * proposal.size + _PER_ENTRY * entries)


def log_weights(linear: Linear, choices: Array) -> Array:
    """Return the log of each support's term in Z."""
    batches = Given.batches(linear, linear.columns, choices)
    return np.concatenate([x.log_weights + linear.factors.log_scale for x in batches])


class Visited(Regressed):
    """A sample by ladders, whose Z is at least the exact weight of the supports that it visited.

    With little noise, the rungs in between may miss the state that the last one holds. The bridges
    then give too low a value, and all the ladders agree on it.
    """

    @cached_property
    def _floor(self) -> tuple[float, float]:
        """The log of that weight, and how much the other supports seem to add to it."""
        linear = self.system.linear
        if linear.has_tails or not linear.model.channel.is_gaussian:
            return -np.inf, np.inf
        is_atom = self._few_draws()[..., None] == linear.means
        scores = np.where(linear.variances > 0, 1, 2 * is_atom) * (linear.weights > 0)
        choices, counts = np.unique(scores.argmax(axis=2), axis=0, return_counts=True)
        # The supports that were never met weigh as much as those that were met once (Good 1953).
        covered = (1 + counts[counts > 1].sum()) / (1 + counts.sum())
        return float(np.logaddexp.reduce(log_weights(linear, choices))), -float(np.log(covered))

    @property
    def log_partition(self) -> float:
        return max(super().log_partition, self._floor[0])

    @property
    def log_partition_error(self) -> float:
        floor, rest = self._floor
        return max(super().log_partition_error, rest if floor > super().log_partition else 0)


class Nearby(Regressed):
    """A sample of ``count`` supports. ``proposal`` has a row of probabilities for each site.

    The draws are dealt into as many groups as a sampler has ladders, whose spread gives the error.

    Attributes
    ----------
    resampled : tuple of ndarray
        Rows of x and of its fields, each repeated as often as its weight asks.
    """

    def __init__(self, linear: Linear, proposal: Array, count: int, rng: np.random.Generator):
        proposal = proposal + (linear.weights > 0) * _SURPRISES / proposal.size
        proposal /= proposal.sum(axis=1, keepdims=True)
        choices = linear.choices(proposal, count, rng)
        proposed = proposal[np.arange(len(proposal)), choices]
        batches = Given.batches(linear, linear.columns, choices)
        parts = ((x.log_weights, x.draws(rng), *x.tilts()) for x in batches)
        logs, x, a, b = map(np.concatenate, zip(*parts, strict=True))
        logs -= np.log(proposed).sum(axis=1)
        self._log_unit = float(logs.max())
        weights = np.exp(logs - self._log_unit) + 1e-300  # No group may weigh nothing.
        self._evenness = float(weights.mean() ** 2 / np.mean(weights**2))
        picks = rng.choice(count, count, p=weights / weights.sum())
        fields, system = np.hstack([a, b, choices]), Collapsed(linear, x)
        self.resampled = x[picks], fields[picks]
        tables, _ = system.measured(x, fields, rng)
        conditional = np.take_along_axis(tables[2:], choices[None], axis=0)[0]
        tables = _reweighed(tables, weights, proposed / np.maximum(conditional, 1e-100))
        super().__init__(system, Stretch.of_draws(tables, weights, x[picks]))

    @property
    def probabilities(self) -> Array:
        """Each site's row, for its components."""
        return np.asarray(self.table[2:].T)

    @property
    def log_partition(self) -> float:
        return super().log_partition + self._log_unit

    def is_promising(self, accuracy: float) -> bool:
        """Whether the spread gives an error, which more draws could bring within an accuracy."""
        return self._evenness >= _EVEN and self.unseen <= accuracy / 2

    @cached_property
    def sampling_errors(self) -> tuple[float, float]:
        means, probabilities = super().sampling_errors
        return means + self.unseen, probabilities + self.unseen

    @cached_property
    def unseen(self) -> float:
        """A bound on the weight of the supports that lack some effects which the draws all have."""
        linear, (mean, variance) = self.system.linear, self.moments
        sure = np.flatnonzero(self.probabilities[linear.heaviest] < _SURE)
        if not (linear.is_sparse and 0 < len(sure) < _rows(linear)):
            return 1.0
        strengths = (mean - linear.likeliest)[sure] ** 2 / (variance[sure] + 1e-300)
        log = _log_rivals(linear, sure[np.argsort(-strengths)], self.probabilities.argmax(axis=1))
        return float(np.exp(min(log + np.log(_LUCK) - self.log_partition, 0)))


def _reweighed(tables: Array, weights: Array, ratios: Array) -> Array:
    """Return tables whose weighted mean is that of these, under the weights times ``ratios``.

    The ratios sum a site's own component out of the weight. So a column that could replace an
    effect gets its share from every draw without that effect, even if it is never drawn itself.
    """
    ratios = ratios / np.average(ratios, 0, weights)
    mean = np.average(tables * ratios, 1, weights, keepdims=True)
    return np.asarray(mean + ratios * (tables - mean))


def _rows(linear: Linear) -> int:
    """Count the observations, less one for an intercept."""
    return len(linear.factors.targets) - linear.model.has_intercept


def _log_rivals(linear: Linear, effects: Array, choice: Array) -> float:
    """Bound the log evidence of keeping only the first few effects, and fitting the rest by chance.

    The bound holds on average over matrices of independent entries. Then the other columns add
    Gaussian noise, whose variance has a law that the prior gives.
    """
    counts, ranks = np.arange(len(effects))[:, None], np.full(len(choice), len(effects))
    ranks[effects] = counts.ravel()
    is_kept = ranks < counts
    choices = np.where(is_kept, choice, linear.heaviest[1])
    parts = ((x.log_weights, x.residuals) for x in Given.batches(linear, linear.columns, choices))
    logs, residuals = map(np.concatenate, zip(*parts, strict=True))
    logs -= ~is_kept @ linear.logs[linear.heaviest]  # The other sites may have any component.
    squares = np.sum(residuals**2, axis=1, keepdims=True)
    noises = np.geomspace(1, 1 + squares.max(), _GRID)
    gains = (squares * (1 - 1 / noises) - (_rows(linear) - counts) * np.log(noises)) / 2
    gains += _log_chances(linear, noises - 1)
    return float(np.max(logs[:, None] + gains) + linear.factors.log_scale)


def _log_chances(linear: Linear, variances: Array) -> Array:
    """Return Chernoff's bound on the log chance that a draw of x adds at most so much noise."""
    slopes = np.geomspace(1 / _STEEPEST / (1 + variances.max()), _STEEPEST, _GRID)
    rates = np.outer(slopes, linear.gram.diagonal()[:-1] / _rows(linear))[..., None]
    stiffness, gaps = 1 + 2 * rates * linear.variances, linear.means - linear.likeliest[:, None]
    each = linear.weights * np.exp(-rates * gaps**2 / stiffness) / np.sqrt(stiffness)
    logs = np.log(each.sum(axis=2)).sum(axis=1)
    return np.asarray(np.min(np.outer(variances, slopes) + logs, axis=1))
