"""Opening up a cramped drawing, in steps too short for any vertex to pass through an edge."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from plefka_sym.diagrams import Edge

_REPULSION = 0.06


def relaxed(
    points: dict[int, complex], pairs: Iterable[Edge], pinned: Collection[int], steps: int
) -> dict[int, complex]:
    """Let vertices and straight edges repel each other, while the edges pull like springs.

    Within a ``pinned`` rim the springs are taut; without one they have length 1. A vertex and an
    edge each move at most a third of the way to the other, so no crossing appears (the rule of
    Bertault's PrEd, 2000).
    """
    names, z = list(points), np.array(list(points.values()), complex)
    tails, heads = np.array([[names.index(u) for u in pair] for pair in pairs]).T
    at_tail, at_head = (np.arange(len(z))[:, None] == ends for ends in (tails, heads))
    is_own, is_free = at_tail | at_head, np.array([u not in pinned for u in names])
    for _ in range(steps):
        chords = z[heads] - z[tails]
        relative = (z[:, None] - z[tails]) / chords
        along = relative.real.clip(0, 1)
        away = (relative - along) * chords
        gaps = np.where(is_own, np.inf, abs(away))
        stiffness = _REPULSION / gaps**4
        pushes = stiffness * away
        pulls = chords if pinned else chords - chords / abs(chords)
        force = pushes.sum(axis=1)
        force += at_tail @ (pulls - ((1 - along) * pushes).sum(axis=0))
        force -= at_head @ (pulls + (along * pushes).sum(axis=0))
        step = force / (3 * stiffness.sum(axis=1) + is_own @ (1.2 + 3 * stiffness.sum(axis=0)))
        nearest = np.minimum(
            gaps.min(axis=1), np.where(is_own, gaps.min(axis=0), np.inf).min(axis=1)
        )
        z = z + is_free * step / np.maximum(1, 3 * abs(step) / nearest)
    return dict(zip(names, z.tolist(), strict=True))
