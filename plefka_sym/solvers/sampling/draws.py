"""Many configurations of a model, from the sampler's ladders. This loads the compiler."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.models import Model
from plefka_sym.solvers.job import Budget
from plefka_sym.solvers.sampling.costs import LADDERS
from plefka_sym.solvers.sampling.coupled import system_of
from plefka_sym.solvers.sampling.ladders import Ladders
from plefka_sym.solvers.sampling.tempering import Tempering

_RECORDS, _DROPPED = 16, 3
"""A run is cut into records, each with its own noise. Some more go first, for it to settle."""
_SWEEPS = 3
"""Between draws where chains mix freely. A further sweep costs far less than a further row."""


class Draws:
    """Runs the ladders that tempering lays out, and keeps configurations instead of averages."""

    def __init__(self, model: Model, budget: Budget, rng: np.random.Generator) -> None:
        self._system, self._rng = system_of(model), rng
        sampler = Tempering(self._system, model.centre[None], budget.left, rng)
        budget.spend(sampler.work)
        self._round_cost = sampler.round_cost
        self._groups = [x._replace(stride=max(x.stride, _SWEEPS)) for x in sampler.groups]

    def cost(self, count: int) -> float:
        """Return the work in drawing about this many."""
        rounds = count / LADDERS * self._groups[0].stride * (1 + _DROPPED / _RECORDS)
        return rounds * self._round_cost

    def features(self, count: int) -> Array:
        """Return the features of about this many, one in each row."""
        run = partial(self._records, -(-count // (LADDERS * _RECORDS)))
        with ThreadPoolExecutor(threads := len(self._groups)) as pool:
            groups = pool.map(run, self._groups, self._rng.spawn(threads))
        return np.concatenate([x for group in groups for x in group], dtype=np.float32)

    def _records(self, length: int, ladders: Ladders, rng: np.random.Generator) -> list[Array]:
        rows = []
        for n in range(_DROPPED + _RECORDS):
            self._system.refresh(ladders)
            record = self._system.record(ladders, length)
            self._system.mover(rng)(ladders, record, n * length * ladders.stride)
            rows.append(record.x.reshape(-1, len(ladders.x)))
        return rows[_DROPPED:]
