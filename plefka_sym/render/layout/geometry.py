"""A drawn graph, and its measurements. Points of the plane are complex numbers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plefka_sym.diagrams import Edges

Points: TypeAlias = NDArray[np.complexfloating[Any, Any]]

# Uneven on purpose: two edges of a symmetric drawing must not cross exactly at a sample.
_SAMPLES = np.array([0, 0.11, 0.24, 0.37, 0.503, 0.64, 0.77, 0.89, 1])
_FAN_ROOM = 2.7
"""Parallel edges may come this many times closer to each other than an edge to a vertex."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A point for each vertex, and a cubic Bézier curve for each edge, from tail to head."""

    points: dict[int, complex]
    edges: Edges
    curves: Points
    """Shape (edges, 4): the control points."""

    def mapped(self, shift: complex, factor: complex = 1, squeeze: float = 1) -> Layout:
        """Scale the heights by ``squeeze``, add ``shift``, then turn and scale by ``factor``."""

        def move(z: Points) -> Points:
            return (z.real + 1j * squeeze * z.imag + shift) * factor

        points = dict(zip(self.points, move(self.corners).tolist(), strict=True))
        return Layout(points, self.edges, move(self.curves))

    def __or__(self, other: Layout) -> Layout:
        curves = np.concatenate([self.curves, other.curves])
        return Layout(other.points | self.points, self.edges + other.edges, curves)

    def at(self, times: ArrayLike) -> Points:
        """Return the points of every curve at these times, from 0 to 1: shape (edges, times)."""
        t = np.asarray(times)
        basis = np.array([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
        return np.asarray(self.curves @ basis)

    @cached_property
    def corners(self) -> Points:
        """The vertices' points, as an array."""
        return np.array(list(self.points.values()), complex)

    @cached_property
    def ink(self) -> Points:
        """Points that cover the drawing, placed as symmetrically as it is."""
        return np.concatenate([self.corners, self.at([0.25, 0.5, 0.75]).ravel()])

    @cached_property
    def _segments(self) -> tuple[Points, Points]:
        samples = self.at(_SAMPLES)
        return samples[:, :-1], np.diff(samples)

    def distances(self, points: Points) -> NDArray[np.float64]:
        """Return the distance from each point to each edge."""
        start, step = self._segments
        relative = (points[:, None, None] - start) / step
        return np.asarray((abs(relative - relative.real.clip(0, 1)) * abs(step)).min(axis=2))

    @cached_property
    def room(self) -> float:
        """The least distance from a vertex to an edge or a vertex, or between parallel edges."""
        ends = np.sort(np.array(self.edges, int).reshape(-1, 2))
        is_foreign = (np.array(list(self.points))[:, None, None] != ends).all(axis=2)
        is_parallel = np.triu((ends[:, None] == ends).all(axis=2), 1)
        middles = self.at([0.5])
        gaps = (
            self.distances(self.corners)[is_foreign],
            abs(self.curves[:, 0] - self.curves[:, 3]),
            _FAN_ROOM * abs(middles - middles.T)[is_parallel],
        )
        return float(np.concatenate(gaps).min(initial=np.inf))

    @cached_property
    def ease(self) -> float:
        """The room, as a share of the largest distance between two vertices."""
        return self.room / float(abs(self.corners[:, None] - self.corners).max())

    def crossings(self, other: Layout) -> int:
        """Count the points where an edge crosses one of ``other``; twice each, if that is self."""
        start, step = (x.reshape(-1, 1) for x in self._segments)
        tails, steps = (x.ravel() for x in other._segments)
        near, far = (tails - start) / step, (tails + steps - start) / step
        across = near.imag * far.imag < -1e-12
        near, far = near[across], far[across]
        where = (near.real * far.imag - far.real * near.imag) / (far.imag - near.imag)
        return int(np.sum((where > 1e-7) & (where < 1 - 1e-7)))

    def opening(self, vertex: int) -> tuple[float, float]:
        """Return the direction midway between the neighbours of a vertex that are furthest apart
        in angle, and the size of the wedge around it that no edge enters.
        """
        leaving = np.array(
            [
                curve if tail == vertex else curve[::-1]
                for curve, (tail, head) in zip(self.curves, self.edges, strict=True)
                if vertex in (tail, head)
            ]
        )
        _, tangents, _, chords = (leaving - self.points[vertex]).T
        angles = np.sort(np.angle(chords))
        middles = angles + np.diff(angles, append=angles[0] + 2 * np.pi) / 2
        turns = np.concatenate([tangents, chords]) * np.exp(-1j * middles)[:, None]
        sizes = 2 * abs(np.angle(turns)).min(axis=1)
        outward = np.angle(self.points[vertex] - self.corners.mean())
        widest = np.argmax((sizes + 0.01 * np.cos(middles - outward)).round(6))
        return float(middles[widest]), float(sizes[widest])


def arc(tail: complex, head: complex, angle: float) -> list[complex]:
    """Return the control points of the circular arc that leaves its chord at this angle."""
    reach = (head - tail) / (3 * np.cos(angle / 2) ** 2)
    return [tail, tail + reach * np.exp(1j * angle), head - reach * np.exp(-1j * angle), head]
