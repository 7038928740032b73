"""Each row's prediction from the others: exact on each support, and then mixed over supports."""

from __future__ import annotations

import numpy as np

from plefka_sym.matrices import Array
from plefka_sym.solvers.regression.linear import Linear

_WORK, _FEWEST, _MOST = 2e9, 8, 512
"""The operations to spend on supports, each a QR factorisation, and the bounds on their number."""


def support_count(linear: Linear) -> int:
    """Return how many supports are affordable."""
    free = linear.expected_free + 10
    return int(np.clip(_WORK / (len(linear.factors.targets) + free) / free**2 / 10, _FEWEST, _MOST))


def cavities(linear: Linear, choices: Array, *, are_drawn: bool) -> Array:
    """Return the tilts (−V, ω), from some rows that give each site's component.

    The rows count as often as they come if they ``are_drawn`` from the posterior, and otherwise
    each has its own weight. Without an observation, a support counts less for having predicted it.
    """
    choices, counts = np.unique(choices, axis=0, return_counts=True)
    logs, gaps, shares = map(np.array, zip(*(_left_out(linear, x) for x in choices), strict=True))
    logs = (np.log(counts) if are_drawn else logs)[:, None] + (
        gaps**2 * shares - np.log(shares)
    ) / 2
    p = np.exp(logs - logs.max(axis=0))
    gap = np.average(gaps, 0, p)
    variance = np.average(1 / shares - 1 + (gaps - gap) ** 2, 0, p)
    precisions, targets, _ = linear.factors
    return np.array([-variance / precisions, targets - gap / np.sqrt(precisions)])


def _left_out(linear: Linear, choice: Array) -> tuple[float, Array, Array]:
    """Return a support's log weight, each row's whitened error, and one less its leverage."""
    own, F = (np.arange(len(choice)), choice), linear.model.coupling.dense
    precisions, targets, _ = linear.factors
    root, free = np.sqrt(precisions), np.flatnonzero(widths := np.sqrt(linear.variances[own]))
    B = np.column_stack(
        [F[:, free] * widths[free], np.ones((len(F), linear.model.has_intercept * 1))]
    )
    Q, R = np.linalg.qr(np.vstack([root[:, None] * B, np.eye(len(free), B.shape[1])]))
    r = np.append(root * (targets - F @ linear.means[own]), np.zeros(len(free)))
    residual = r - Q @ (r @ Q)
    shares = np.maximum(1 - np.sum(Q[: len(F)] ** 2, axis=1), 1e-14)
    log = linear.logs[own].sum() - np.log(np.abs(R.diagonal())).sum() - residual @ residual / 2
    return log, residual[: len(F)] / shares, shares
