"""A quadrature rule for densities with features on several scales."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from plefka_sym.priors.parameters import Array

#: Panel edges in standard deviations. The outer ones cover exponential tails.
STEPS = (1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.25, 9.0, 13.0, 20.0, 36.0)


@cache
def _legendre() -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(8)
    return (nodes + 1) / 2, weights / 2


def panels(
    features: Iterable[tuple[ArrayLike, ArrayLike]],
    *,
    steps: ArrayLike = STEPS,
    lowest: float = -np.inf,
) -> tuple[Array, Array]:
    """Return Gauss-Legendre nodes and weights for ∫ dt, along a new first axis.

    Each feature is a (centre, width) pair of arrays, and puts panel edges at centre ± width ×
    ``steps``. All the arrays broadcast. Nothing lies below ``lowest``.
    """
    grid = np.concatenate([np.negative(steps), [0], np.asarray(steps)])
    arrays = np.array(np.broadcast_arrays(*(array for pair in features for array in pair)))
    shape = arrays.shape[1:]
    edges = arrays[0::2] + np.multiply.outer(grid, arrays[1::2])
    edges = np.sort(np.maximum(edges, lowest).reshape(-1, *shape), axis=0)
    nodes, weights = (np.multiply.outer(rule, np.diff(edges, axis=0)) for rule in _legendre())
    return (edges[:-1] + nodes).reshape(-1, *shape), weights.reshape(-1, *shape)
