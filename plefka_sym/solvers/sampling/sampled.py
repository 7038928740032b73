"""What the ladders have measured, and the estimate and the error that follow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.couplings import check_invertible
from plefka_sym.solvers.estimate import Estimate, State
from plefka_sym.solvers.sampling.costs import LADDERS
from plefka_sym.solvers.sampling.ladders import Record
from plefka_sym.solvers.sampling.system import System

_CONFIDENCE = 0.85
"""The error is the size that the largest deviation stays under with this probability."""
_BRIDGED = 3
"""Two rungs share enough configurations for log Z while Δt × Δenergy / 2 is below this."""
_LARGEST_LOG = 300
"""Of a draw's weight, so that sums of squares stay finite."""
_PATTERNS = 128
"""Random signs for the ladders' deviations: enough to place that quantile of the largest one."""
_MOST_KEPT = 1 << 12, 1 << 23
"""The most configurations, and entries of them, that are kept for the covariance."""
_KEPT_A_RECORD = 16
"""About this many of a record's measurements are kept, as neighbouring ones are alike."""


class Stretch(NamedTuple):
    """Sums over the measurements from round ``start`` on. Tables are those of the system."""

    start: int
    length: int
    """The number of measurements."""
    by_state: Array
    """The sum of the tables in each state."""
    by_ladder: Array
    """The sum of the tables in each ladder. The next two also have a row for each ladder."""
    visits: Array
    """The weight of the samples in each state."""
    bridges: Array
    """Between neighbouring rungs: the log of the summed weights that take each halfway across."""
    kept: tuple[Array, ...]
    """Some configurations, spread over the rounds."""

    @classmethod
    def of(
        cls,
        system: System,
        states: Array,
        t: Array,
        record: Record,
        start: int,
        rng: np.random.Generator,
        excess: Array | float = 0.0,
    ) -> Stretch:
        """Sort a record's samples by the nearest of some states' means, and add them up.

        ``excess`` is the log of how many times more often each is drawn than by the target alone.
        """
        count, (_, width, size) = len(record.energies), record.x.shape
        x, means = record.x.reshape(-1, size), states.astype(record.x.dtype)
        nearest = np.argmax(x @ means.T - (means**2).sum(axis=1) / 2, axis=1)
        tables, logs = system.measured(x, record.fields.reshape(len(x), -1), rng)
        weights = np.exp(np.clip(logs - excess, -_LARGEST_LOG, _LARGEST_LOG))
        members = np.eye(len(states), dtype=x.dtype)[nearest] * weights[:, None]
        energies, half = record.energies.reshape(count, -1, width).T[:, : len(t)], np.diff(t) / 2
        steps = np.stack([energies[:, :-1], -energies[:, 1:]], axis=1) * half[:, None]
        top = steps.max(axis=-1, keepdims=True)
        return cls(
            start,
            count,
            np.swapaxes(members.T @ tables, 0, 1).astype(float),
            _by_ladder(tables, weights.reshape(-1, width)).astype(float),
            members.reshape(len(record.x), width, -1).sum(axis=0, dtype=float),
            np.log(np.exp(steps - top).sum(axis=-1)) + top[..., 0],
            (record.x[:count][:: -max(count // _KEPT_A_RECORD, 1)].reshape(-1, size).copy(),),
        )

    @classmethod
    def of_draws(cls, tables: Array, weights: Array, kept: Array) -> Stretch:
        """Deal independent weighted draws of one state to ladders that have a single rung."""
        weights = weights.reshape(-1, LADDERS)
        sums = _by_ladder(tables, weights)
        visits, bridges = weights.sum(axis=0)[:, None], np.zeros((LADDERS, 2, 0))
        return cls(0, len(weights), sums.sum(axis=0)[None], sums, visits, bridges, (kept,))

    @classmethod
    def beside(cls, groups: Iterable[Stretch]) -> Stretch:
        """Put the same rounds of several groups of ladders together."""
        starts, lengths, by_state, *rows, kept = zip(*groups, strict=True)
        return cls._make(
            [starts[0], lengths[0], sum(by_state), *map(np.concatenate, rows), sum(kept, ())]
        )

    def then(self, later: Stretch) -> Stretch:
        """Add the rounds that followed."""
        kept = self.kept + later.kept
        rows = sum(map(len, kept))
        is_full = rows > _MOST_KEPT[0] or rows * kept[0].shape[1] > _MOST_KEPT[1]
        return Stretch(
            self.start,
            self.length + later.length,
            self.by_state + later.by_state,
            self.by_ladder + later.by_ladder,
            self.visits + later.visits,
            np.logaddexp(self.bridges, later.bridges),
            kept[::2] if is_full else kept,
        )


def _by_ladder(tables: Array, weights: Array) -> Array:
    """Sum tables of (rows, samples, sites), whose weights have a column for each ladder."""
    tables = tables.reshape(len(tables), *weights.shape, -1)
    return np.asarray(np.einsum("rcls,cl->lrs", tables, weights))


def largest_error(rows: Array, units: Array) -> float:
    """Estimate the largest error of the mean of independent rows, in each column's unit.

    The rows' deviations, under many choices of signs, show how the columns err together.
    """
    count = len(rows)
    deviations = (rows - rows.mean(axis=0)) / units
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PATTERNS // 16, 16, count))
    # Sixteen patterns at a time take no more memory than the ladders' own rows.
    largest = [np.abs(some @ deviations).max(axis=1) for some in signs]
    return float(np.quantile(largest, _CONFIDENCE) / np.sqrt(count * (count - 1)))


class Sampled(Estimate):
    """Averages over the target rung of every ladder."""

    method = "sample"

    def __init__(self, system: System, stretch: Stretch) -> None:
        self.model, self.system, self.stretch = system.model, system, stretch
        self._totals = stretch.visits.sum(axis=1)
        self._loads = self._totals / self._totals.mean()
        self.table = stretch.by_ladder.sum(axis=0) / self._totals.sum()
        """The mean table. Normalising each ladder by itself would bias it under uneven weights."""
        loads = self._loads[:, None, None]
        self.tables = stretch.by_ladder / self._totals.mean() + (1 - loads) * self.table
        """Each ladder's mean table, to first order in its weight. They average to that one."""
        self.shares = stretch.visits / self._totals[:, None]
        """Each ladder's share of samples in each state."""
        self.means = np.array([system.moments(table)[0] for table in self.tables])
        """Each ladder's means."""

    @cached_property
    def moments(self) -> Array:
        return self.system.moments(self.table)

    @cached_property
    def errors(self) -> Array:
        if self._breaks_constraints:
            return np.array(np.inf)
        units = self.model.units
        # Where a ladder never left a state that another never met, either of them may be right.
        is_stuck = np.any((self.shares.max(axis=0) == 1) & (self.shares.min(axis=0) == 0))
        apart = np.max(np.abs(self.means - self.moments[0]) / units)
        return np.asarray(
            (apart if is_stuck else largest_error(self.means, units)) * self.model.spread
        )

    @cached_property
    def _breaks_constraints(self) -> bool:
        kept = self.stretch.kept if self.model.coupling.is_constrained else ()
        return any(self.system.broken(x.T).any() for x in kept)

    @cached_property
    def _log_partitions(self) -> Array:
        """Each ladder's, by a geometric bridge between neighbouring rungs (Meng and Wong 1996)."""
        up, down = self.stretch.bridges.sum(axis=2).T
        weight = np.log(self._totals.mean() / self.stretch.length) + self._loads - 1
        return np.asarray(self.system.free_log_partition + up - down + weight)

    @property
    def log_partition(self) -> float:
        return float(self._log_partitions.mean())

    @property
    def log_partition_error(self) -> float:
        """The ladders' spread, and what a first-order transition hides from it.

        There the heated ladders part from the cooled ones. Between two rungs that share no
        configurations, the transition may lie anywhere.
        """
        if self._breaks_constraints:
            return np.inf
        logs = self._log_partitions
        lag = abs(logs[::2].mean() - logs[1::2].mean()) / 2
        gaps = 2 * np.log(self.stretch.length) - self.stretch.bridges.sum(axis=1)
        unbridged = np.maximum(gaps - _BRIDGED, 0).sum(axis=1).mean()
        return float(max(largest_error(logs[:, None], np.ones(1)), lag) + unbridged)

    @cached_property
    def states(self) -> Sequence[State]:
        visits, sums = self.stretch.visits.sum(axis=0), self.stretch.by_state
        met = [n for n in np.argsort(-visits, kind="stable") if visits[n]]
        return [
            State(float(visits[n] / visits.sum()), self.system.moments(sums[n] / visits[n])[0])
            for n in met
        ]

    def marginals(self) -> list[Array]:
        return self.system.marginals(self.table)

    def covariance(self) -> Array:
        """Take the correlations from the configurations that were kept: a few thousand at most."""
        check_invertible(self.moments.shape[1])
        features = np.vstack(self.stretch.kept)
        matrix = np.atleast_2d(np.cov(features.T))
        scale = np.sqrt(
            self.moments[1] / np.where(matrix.diagonal() > 0, matrix.diagonal(), np.inf)
        )
        matrix = matrix * scale * scale[:, None]
        np.fill_diagonal(matrix, self.moments[1])
        return np.asarray(matrix)
