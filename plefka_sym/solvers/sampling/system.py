"""What the ladders need of a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.models import Model
from plefka_sym.solvers.sampling.ladders import IDLE_PERIOD, Ladders, Record

Mover = Callable[[Ladders, Record, int], None]
"""Moves ladders on from a round, until a record is full."""
_SLOW_STRIDE = 4
"""Where chains need the ladder, little is lost by jumping and measuring this seldom."""


class System(ABC):
    """A log weight that is t times an *energy*, plus that of independent sites.

    A *feature* is what the couplings multiply: a site's value, or the indicator of one of its
    states. A *table* is what is averaged: some rows with an entry for each site.
    """

    model: Model
    centre: Array
    """The means that chains start near at t = 0."""
    free_log_partition: float
    """log Z at t = 0."""
    sweep_cost: float
    measuring_cost: float
    dtype: type = np.float64
    is_mirrored = False
    """Whether the kernel keeps a transposed copy of the features, for a dense matrix."""
    recorded = 1
    """How many fields the kernel writes down for each feature."""
    hotter_rungs = 0
    """How many rungs beside the target give samples too.

    If samples are reweighted, these hold the tails that the target alone would almost never visit.
    """

    @abstractmethod
    def mover(self, rng: np.random.Generator) -> Mover:
        """Return the kernel, with its random numbers."""

    @abstractmethod
    def energies(self, x: Array) -> Array:
        """Return the energy of each column of features."""

    @abstractmethod
    def ordered(self) -> Array:
        """Return some extreme configurations to start from."""

    @abstractmethod
    def measured(self, x: Array, fields: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the tables of some samples, as (rows, samples, sites), and their log weights."""

    @abstractmethod
    def moments(self, table: Array) -> Array:
        """Return the rows m and v from a mean table."""

    @abstractmethod
    def marginals(self, table: Array) -> list[Array]:
        """Return each layer's marginals from a mean table."""

    def typical(self, means: Array) -> Array:
        """Return the features of a configuration near each row of means."""
        return means

    def jumps(self, means: Array, most: int) -> tuple[Array, int]:
        """Return moves between some states, and how many would be symmetries without the fields."""
        return np.zeros((0, 3, self.model.size)), 0

    def broken(self, x: Array) -> Array:
        """Count the constraints that each column of features breaks."""
        return np.zeros(x.shape[1])

    def scales(self, means: Array) -> Array:
        """Return by how much each feature would differ between states, given some chains' means."""
        return self.model.spread

    def ladders(
        self, x: Array, t: list[float], r: list[float], target: int, first: int, jumps: Array
    ) -> Ladders:
        """Deal columns of features evenly onto the rungs (t, r).

        ``target`` is the index of the model's own rung, and ``first`` that of the hottest one
        that moves in every round.
        """
        width = x.shape[1] // len(t)
        return Ladders(
            x=np.array(x, self.dtype, order="C"),
            mirror=np.zeros(x.T.shape if self.is_mirrored else (0, 0), self.dtype),
            energies=np.array([self.energies(x.astype(float)), np.zeros(x.shape[1])]),
            t=np.array(t, self.dtype).repeat(width),
            r=np.array(r, self.dtype).repeat(width),
            width=width,
            target=target * width,
            first_active=first * width,
            first_recorded=max(target - self.hotter_rungs, 0) * width,
            jumps=jumps,
            stride=1 if first == target else _SLOW_STRIDE,
        )

    def refresh(self, ladders: Ladders) -> None:
        """Work the energies out anew, since the kernel's updates gather rounding errors."""
        ladders.energies[0] = self.energies(ladders.x.astype(float))

    def record(self, ladders: Ladders, count: int, start: int = 0) -> Record:
        """Make room for some measurements, from a round on."""
        rounds = np.arange(start, start + count * ladders.stride)
        whole = np.count_nonzero(rounds % IDLE_PERIOD == 0)
        rows = count + whole * ladders.hotter_rungs
        x, fields = (
            np.empty((rows, ladders.width, n * len(ladders.x)), ladders.x.dtype)
            for n in (1, self.recorded)
        )
        return Record(x, fields, np.empty((count, len(ladders.t))), np.zeros(len(ladders.jumps)))
