"""The arrays that a kernel moves and fills, which can be used without loading the compiler.

Every replica is a *lane*: a column of the array x of features.
"""

from __future__ import annotations

from typing import NamedTuple

from plefka_sym.arrays import Array

IDLE_PERIOD = 7
"""Rungs that are hotter than mixing needs move once in this many rounds. They give log Z."""


class Ladders(NamedTuple):
    """Several ladders side by side: each rung is ``width`` lanes, one of each ladder."""

    x: Array
    mirror: Array
    """The transpose of x, for a dense matrix. A sweep brings it up to date."""
    energies: Array
    """Two rows: the coupling's log weight, and the sites' own."""
    t: Array
    r: Array
    """In each lane, t scales the first of those, and r the second."""
    width: int
    target: int
    """The first lane of the rung that is the model itself."""
    first_active: int
    """The first lane that moves in every round."""
    first_recorded: int
    """Lanes from here up to the target are recorded too, in the rounds that move every lane."""
    jumps: Array
    """Shape (jumps, 3, sites): two values to exchange, and the slope of the own log weight."""
    stride: int
    """The rounds from one jump and measurement to the next."""

    @property
    def hotter_rungs(self) -> int:
        """How many rungs are recorded beside the target."""
        return (self.target - self.first_recorded) // self.width


class Record(NamedTuple):
    """What the kernel writes down."""

    x: Array
    """The target's features at each measurement: shape (measurements, width, features).

    Any hotter rungs that are recorded have further rows after those.
    """
    fields: Array
    """The same for the field that each of them was drawn in."""
    energies: Array
    """The coupling's log weight in every lane: shape (measurements, lanes)."""
    accepted: Array
    """How often each jump succeeded."""
