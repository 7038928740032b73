"""Searches that do not slow down at a phase transition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plefka_sym.errors import ConvergenceError
from plefka_sym.priors.parameters import Array

_STEPS = 150


def settle(update: Callable[[Array], Array], start: Array, scale: float) -> Array:
    """Return the attracting fixed point of a map of positive numbers that ``start`` flows to.

    The flow dy/dt = update(y) − y is followed by implicit Euler steps of growing length, which
    turn into Newton's method near an attractor and lead away from any other fixed point.
    ``scale`` is the natural size of y; differences below 1e-14 of it are ignored.
    """
    y, inertia, previous = np.array(start, float), 1.0, np.zeros(len(start))
    for _ in range(_STEPS):
        drift = update(y) - y
        if np.all(abs(drift) <= 1e-11 * y + 1e-14 * scale):
            return y
        nudges = np.diag(1e-6 * y + 1e-13 * scale)
        jacobian = np.transpose([(update(y + h) - y - h - drift) / h.max() for h in nudges])
        if not np.isfinite(jacobian).all():
            break
        growth = np.linalg.eigvals(jacobian).real.max()
        step = np.linalg.solve(max(inertia, 1.5 * growth) * np.eye(len(y)) - jacobian, drift)
        moved = np.clip(y + step, y / 20, 4 * y + np.maximum(drift, 0))
        change = (moved - y) / (moved + y + 1e-9 * scale)
        bounces = change @ previous < -0.7 * (previous @ previous)
        y, previous, inertia = moved, change, min(30 * inertia, 8) if bounces else inertia / 4
    raise ConvergenceError("the replica equations did not settle on a solution")


def crossing(
    function: Callable[[Array], Array], ends: tuple[Array, Array], values: tuple[Array, Array]
) -> Array:
    """Return a zero of ``function`` within each bracket, given its values at both ends.

    This is the Illinois variant of false position, on all brackets at once.
    """
    (old, new), (f_old, f_new) = ends, values
    for _ in range(_STEPS):
        active = (abs(new - old) > 1e-11) & (abs(f_new) > 1e-13)
        if not active.any():
            break
        x = new - np.where(active, f_new * (new - old) / np.where(active, f_new - f_old, 1), 0)
        f = function(x)
        flips = f * f_new < 0
        old, f_old = np.where(flips, new, old), np.where(flips, f_new, f_old / 2)
        new, f_new = x, f
    return new


def boundary(holds: Callable[[Array], Any], inside: float, outside: float, probes: int) -> float:
    """Return where a condition that holds at ``inside`` first fails on the way to ``outside``.

    ``holds`` is asked about ``probes`` points at a time. The answer has six digits.
    """
    while abs(outside - inside) > 1e-6 * abs(outside):
        points = np.linspace(inside, outside, probes + 2)
        first = int(np.argmin([*holds(points[1:-1]), False]))
        inside, outside = points[first], points[first + 1]
    return float(inside + outside) / 2
