"""Estimating where a series diverges, from the Padé approximants of its logarithmic derivative.

If χ ~ (1 − t/t_c)^−γ, then χ′/χ has a pole at t_c with the residue −γ (Baker 1961).
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

from flint import fmpq, fmpq_mat, fmpq_poly

_EXPONENTS = (0.5, 3.0)
"""The range of γ in which a pole is physical. A defect, next to a zero, has a residue near 0."""


class CriticalPoint(NamedTuple):
    """A critical temperature, ``value`` ± ``spread``."""

    value: float
    spread: float


def estimate(
    series: list[fmpq], temperature: Callable[[float], float | None]
) -> CriticalPoint | None:
    """Return where a series diverges, or None if fewer than three approximants find a pole.

    ``temperature`` converts a pole, and gives None for one that is at no temperature.

    The uncertainty is the scatter of the approximants plus the error that they share. That error
    shows only as a drift with the order n. Corrections to scaling make it fall as n^−(1 + θ) with
    θ ≥ 0. At the slowest rate, C/n, a change δ since order m leaves δ m/(n − m) still to come.
    Approximants stall for several orders, so every m from n/2 up is tried. With no estimate at
    any of them, the drift is unknown, and counts as the whole value.
    """

    def temperatures(order: int) -> list[float]:
        found = [t for pole in _critical_points(series[: order + 1]) if (t := temperature(pole))]
        return found if len(found) >= 3 else []

    n = len(series) - 1
    if not (top := temperatures(n)):
        return None
    value = statistics.median(top)
    drifts = (
        abs(statistics.median(earlier) - value) * m / (n - m)
        for m in range(n // 2, n)
        if (earlier := temperatures(m))
    )
    return CriticalPoint(value, max(abs(t - value) for t in top) + max(drifts, default=value))


def _critical_points(series: list[fmpq]) -> list[float]:
    """Return the first positive pole of each near-diagonal approximant of the top three orders."""
    slope: list[fmpq] = []
    for n in range(1, len(series)):
        known = sum(c * series[n - 1 - k] for k, c in enumerate(slope))
        slope.append((n * series[n] - known) / series[0])
    poles = (min(_poles(*pair), default=None) for pair in _approximants(slope))
    return [pole for pole in poles if pole is not None]


def _approximants(c: list[fmpq]) -> Iterator[tuple[fmpq_poly, fmpq_poly]]:
    """Yield exact numerators and denominators."""
    for total in range(max(len(c) - 3, 1), len(c)):
        for below in range(max((total - 1) // 2, 1), min(total // 2 + 1, total) + 1):
            rows = range(total - below + 1, total + 1)
            system = [[c[n - k] if n >= k else 0 for k in range(1, below + 1)] for n in rows]
            try:
                tail = fmpq_mat(system).solve(fmpq_mat([[-c[n]] for n in rows]))
            except ZeroDivisionError:  # The Padé table has a gap here.
                continue
            denominator = fmpq_poly([1, *tail.entries()])
            yield fmpq_poly((denominator * fmpq_poly(c)).coeffs()[: rows.start]), denominator


def _poles(numerator: fmpq_poly, denominator: fmpq_poly) -> Iterator[float]:
    for root, multiplicity in denominator.complex_roots():
        if multiplicity == 1 and root.imag == 0 and root.real > 0:
            place = fmpq(*float(root.real).as_integer_ratio())
            exponent = -float(numerator(place) / denominator.derivative()(place))
            if _EXPONENTS[0] < exponent < _EXPONENTS[1]:
                yield float(place)
