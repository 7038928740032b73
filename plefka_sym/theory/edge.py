"""The top of one matrix's spectrum: its outliers, and the Stieltjes transform there."""

from __future__ import annotations

import math

import numpy as np

from plefka_sym.priors.parameters import Array

_HEIGHT, _GAP = 5.0, 4.0
"""How many widths an outlier lies above the edge of the bulk, and above the bulk's top level."""
_FEWEST_LEVELS = 8
"""How many level spacings it takes to measure a width."""
_PROBES = (10.0, 40.0)
"""Where S is measured, in widths above the top eigenvalue."""


def without_outliers(values: Array) -> Array:
    """Lower onto the bulk's edge the eigenvalues, at most √N, that a wide gap sets above it.

    Here and below, the eigenvalues are in increasing order.
    """
    for count in range(min(math.isqrt(len(values)), len(values) - _FEWEST_LEVELS - 1), 0, -1):
        bulk = values[:-count]
        edge, width = _soft_edge(bulk)
        if values[-count] - _rounding(values) > max(
            edge + _HEIGHT * width, bulk[-1] + _GAP * width
        ):
            return np.asarray(np.minimum(values, bulk[-1]))
    return values


def top_stieltjes(values: Array) -> float:
    """Estimate the large-N limit of S(λ_max), past which the top eigenvector condenses.

    At an outlier this is the bulk's S. If over √N vectors share λ_max, it is infinite. Otherwise
    it is the point where z(S) = R(S) + 1/S turns, so S = R′(S)^(−1/2). The right side is measured
    well clear of single levels, and continued as a straight line, which it is for the semicircle
    and Marchenko-Pastur laws.
    """
    top, bulk = values[-1], without_outliers(values)
    if bulk[-1] < top:
        return float(np.mean(1 / (top - bulk)))
    if np.sum(top - values <= _rounding(values)) > math.sqrt(len(values)) or len(values) == 1:
        return math.inf
    poles = 1 / (top - values + _soft_edge(values)[1] * np.array(_PROBES)[:, None])
    S, spread = poles.mean(axis=1), poles.var(axis=1)
    side = S * np.sqrt(1 + S**2 / spread)  # R′ = 1/S² + 1/S′, with −S′ = S² + spread
    slope = (side[0] - side[1]) / (S[0] - S[1])
    return float(S[0] + (side[0] - S[0]) / (1 - slope)) if slope < 1 else math.inf


def _soft_edge(values: Array) -> tuple[float, float]:
    """Fit the edge, and the width on which levels fluctuate: N^(−2/3) for the unit semicircle.

    At a square-root edge the j-th level lies [3π(j − ¼)/2]^(2/3) widths deep.
    """
    levels = values[::-1][: max(2 * math.isqrt(len(values)), _FEWEST_LEVELS + 1)]
    depths = (1.5 * math.pi * (np.arange(len(levels)) + 0.75)) ** (2 / 3)
    width, shift = np.polyfit(depths, levels[0] - levels, 1)
    return float(levels[0] - shift), float(width)


def _rounding(values: Array) -> float:
    return 1e-9 * float(abs(values).max())
