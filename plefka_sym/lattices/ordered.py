"""Ordered states in mean field, which a high-temperature series cannot see."""

from __future__ import annotations

import numpy as np

from plefka_sym.lattices.thermodynamics import Spin

_ROUNDING = 1e-12
"""Of log Z."""
_FIELDS = np.geomspace(0.05, 1e3, 2000)
"""In units of one over the largest value: from where rounding allows, to where any spin freezes."""


def least_log_partition(spin: Spin, coupling: float) -> float:
    """Bound log Z per site from below, less the log of the spin's total weight.

    That is the greatest Φ_0(m) + ``coupling`` × m² away from m = 0, where ``coupling`` is β times
    the bonds per site. Any product of tilted spins gives such a bound, by Jensen's inequality.
    """
    x, total = np.array(spin.values, float), sum(spin.weights)
    fields = _FIELDS / x[-1]
    logs = np.outer(fields, x) + np.log([float(w / total) for w in spin.weights])
    log_z = np.logaddexp.reduce(logs, axis=1)
    m = np.exp(logs - log_z[:, None]) @ x
    return float(np.max(log_z - fields * m + coupling * m * m))


def is_mean_field_continuous(spin: Spin) -> bool:
    """Whether a symmetric spin's state m = 0 is still the best where it turns unstable."""
    total, square, fourth = (
        sum(w * x**n for x, w in zip(spin.values, spin.weights, strict=True)) for n in (0, 2, 4)
    )
    if fourth * total > 3 * square**2:
        return False
    return least_log_partition(spin, float(total / square) / 2) <= _ROUNDING
