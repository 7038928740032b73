"""The model that has exactly some spins' moments, by Newton's method on all configurations.

A product of spins is named by a mask of bits, and so is a configuration. The Walsh-Hadamard
transform then takes the couplings to every log weight, and the probabilities to every moment.
"""

from __future__ import annotations

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.errors import InputError
from plefka_sym.learning.moments import Fit, Moments

MOST_SPINS = 24
"""A table of their configurations takes 130 MB, and a step about a second."""
_BITS_AT_ONCE = 5
"""A product with a matrix of this many bits is about as quick as a pass through the memory."""
_NEWTON_STEPS = 100
"""A guard only: the problem is convex, so Newton's method needs far fewer if it has a solution."""
_ROUNDING, _MATCHED = 1e-13, 1e-11
"""Of the entropy, and of a moment."""


def exact(moments: Moments) -> Fit:
    """The model of greatest entropy."""
    if (size := len(m := moments.mean)) > MOST_SPINS:
        raise InputError(f"the method exact takes {MOST_SPINS} spins at most, not {size:,}")
    moments.check_pairs()
    bits, upper = 1 << np.arange(size), np.triu_indices(size, 1)
    masks = np.append(bits, (bits[:, None] | bits)[upper])
    wanted = np.append(m, (moments.covariance + np.outer(m, m))[upper])

    def weighed(x: Array) -> tuple[float, Array]:
        """Return log Z − x·wanted, whose least value is the entropy, and the probabilities."""
        p = np.zeros(1 << size)
        p[masks] = x
        p = _transformed(p)
        p -= (top := p.max())
        p /= (total := np.exp(p, out=p).sum())
        return float(top + np.log(total) - x @ wanted), p

    x = np.append(np.arctanh(m), np.zeros(len(upper[0])))
    entropy, p = weighed(x)
    for _ in range(_NEWTON_STEPS):
        if entropy < 0:
            break
        products = _transformed(p)
        slope = products[masks] - wanted
        if np.abs(slope).max() < _MATCHED:
            J = np.zeros((size, size))
            J[upper] = x[size:]
            return J + J.T, x[:size]
        curvature = products[masks[:, None] ^ masks] - np.outer(*[products[masks]] * 2)
        step = np.linalg.lstsq(curvature, slope, rcond=None)[0]
        # A whole step from afar can freeze the model, which leaves no curvature to return by.
        step /= max(np.sqrt(abs(step @ slope)), np.abs(step).max(), 1)
        while (trial := weighed(x - step))[0] > entropy + _ROUNDING:
            step /= 2
        x, (entropy, p) = x - step, trial
    raise InputError("no model with finite couplings has these moments")


def _transformed(table: Array) -> Array:
    """Transform the leading bits and move them to the end, until all are back in their places."""
    from scipy.linalg import hadamard

    bits = len(table).bit_length() - 1
    for done in range(0, bits, _BITS_AT_ONCE):
        count = 1 << min(_BITS_AT_ONCE, bits - done)
        table = (table.reshape(count, -1).T @ hadamard(count, float)).ravel()
    return table
