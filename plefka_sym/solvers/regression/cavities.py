"""Each row's prediction from the others: exact on each support, and then mixed over supports."""

from __future__ import annotations

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.solvers.regression.given import Given
from plefka_sym.solvers.regression.linear import Linear

_WORK, _FEWEST, _MOST = 2e9, 8, 512
"""The operations to spend on supports, and the bounds on their number."""
_PER_ENTRY, _OVERHEAD = 10, 10
"""A support's QR factorisation costs this much an entry and a column, as if it had more columns."""
_LEAST_SHARE = 1e-14
"""One less a leverage is all rounding below this."""


def support_count(linear: Linear) -> int:
    """Return how many supports are affordable."""
    columns = linear.expected_free + _OVERHEAD
    cost = _PER_ENTRY * (len(linear.factors.targets) + columns) * columns**2
    return int(np.clip(_WORK / cost, _FEWEST, _MOST))


def cavities(linear: Linear, choices: Array, *, are_drawn: bool) -> Array:
    """Return the tilts (−V, ω), from some rows that give each site's component.

    The rows count as often as they come if they ``are_drawn`` from the posterior, and otherwise
    each has its own weight. Without an observation, a support counts less for having predicted it.
    """
    choices, counts = np.unique(choices, axis=0, return_counts=True)
    precisions, targets, _ = linear.factors
    parts = (
        (x.log_weights, x.residuals, x.leverages)
        for x in Given.batches(linear, linear.whitened(), choices)
    )
    logs, residuals, leverages = map(np.concatenate, zip(*parts, strict=True))
    # The share of a row's precision that its own observation does not account for.
    shares = np.maximum(1 - leverages - precisions * linear.offset_variance, _LEAST_SHARE)
    gaps = residuals / shares
    logs = (np.log(counts) if are_drawn else logs)[:, None] + (
        gaps**2 * shares - np.log(shares)
    ) / 2
    p = np.exp(logs - logs.max(axis=0))
    gap = np.average(gaps, 0, p)
    variance = np.average(1 / shares - 1 + (gaps - gap) ** 2, 0, p)
    return np.array([-variance / precisions, targets - gap / np.sqrt(precisions)])
