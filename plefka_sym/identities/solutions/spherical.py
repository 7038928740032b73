"""The resummed series equals the spherical model's direct free entropy.

The direct forms, per site and less their values at β = 0, are those of sections 2.1 and 2.2 of
Maillard et al. (2019). They use the eigenvalues alone, and no cumulant or R-transform:

    symmetric:   ½ inf_γ [ γ − 1 − ⟨log(γ − βλ)⟩ ]
    bipartite:   ½ inf_{p,q} [ p + αq − 1 − α − (α − 1) log q − ⟨log(pq − β²λ)⟩ ]
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import sympy
from flint import ctx, fmpq, fmpq_series
from scipy.optimize import minimize_scalar

from plefka_sym import theory
from plefka_sym.expansion.expansion import Expansion
from plefka_sym.expansion.generate import expand
from plefka_sym.identities.report import Row
from plefka_sym.identities.run import Run
from plefka_sym.spectra import (
    IID,
    Hopfield,
    Law,
    RectangularLaw,
    Semicircle,
    free_cumulants,
    rectangular_cumulants,
)

_ORDER = 8
_CONDENSING = (Semicircle() + Hopfield(Fraction(1, 2)), IID(Fraction(1, 2)))


def rows(run: Run) -> Iterator[Row]:
    """Compare term by term, then the sums, and last the phase beyond the series' reach."""
    for law in (*run.laws, *(_CONDENSING if run.law is None else ())):
        model = _Model(law)
        subject = repr(law) if law in _CONDENSING else "bipartite" if model.alpha else "symmetric"
        row = partial(Row, subject=subject, source="2.2" if model.alpha else "2.1")
        yield _terms_row(model, row)
        yield from _sum_rows(model, row)


def generated(is_bipartite: bool) -> Expansion:
    """Return the expansion of the spherical model."""
    return expand(_ORDER, spins="gaussian", columns="gaussian" if is_bipartite else None)


class _Model:
    """The spherical model of unit variances on a law."""

    def __init__(self, law: Law | RectangularLaw) -> None:
        self.law, self.spectrum = law, law if isinstance(law, Law) else law.gram
        self.alpha: Any = None if isinstance(law, Law) else law.alpha
        self.resummed = generated(bool(self.alpha)).resum(law)
        self._solve: Any = theory.bipartite_spherical if self.alpha else theory.spherical
        self.critical_beta: float = self._solve(law).critical_beta

    def solved(self, beta: float) -> float:
        """The free entropy of `plefka_sym.theory`, which comes from G or H."""
        at_zero, at_beta = self._solve(self.law, [0, beta]).free_entropy
        return float(at_beta - at_zero)

    def evaluated(self, formula: Any, beta: float) -> float:
        """The value of a formula of the resummation."""
        variances = dict.fromkeys(self.resummed.variances, 1)
        return float(formula.subs(variances).evalf(30, subs={sympy.Symbol("beta"): beta}))

    def direct(self, beta: float) -> float:
        """The infimum, over the logarithm of its distance from the top of the spectrum."""
        nodes, weights = self.spectrum.quadrature()
        top, alpha = self.spectrum.edges[1], float(self.alpha or 0)
        t = beta**2 if alpha else beta
        depths = t * np.maximum(top - nodes, 0)

        def action(log_distance: float) -> float:
            distance = math.exp(log_distance)
            sphere = w = t * top + distance
            if alpha:  # The best p and q at a given product w.
                q = (alpha - 1 + math.sqrt((alpha - 1) ** 2 + 4 * alpha * w)) / (2 * alpha)
                sphere = w / q + alpha * (q - 1) - (alpha - 1) * math.log(q)
            return float(sphere - 1 - weights @ np.log(distance + depths)) / 2

        return float(minimize_scalar(action, bounds=(-30, 20), options={"xatol": 1e-9}).fun)


def direct_series(moments: Sequence[Fraction], alpha: Fraction | None) -> list[Fraction]:
    """Return the direct form's Taylor coefficients in β, or in β², from its stationary point.

    With T = Σ m_k u^k, that point is p = 1 + T, q = 1 + T/α and u = β²/(pq); or γ = 1 + T, u = β/γ.
    """
    terms = [fmpq(*m.as_integer_ratio()) for m in moments]
    cap, ctx.cap = ctx.cap, len(terms) + 1  # FLINT cuts every series off there.
    try:
        u = t = fmpq_series([0, 1], prec=len(terms) + 1)
        for _ in range(len(terms) + 1):  # Each pass fixes one more coefficient.
            T: Any = sum(m * u**k for k, m in enumerate(terms, 1))
            p, q = 1 + T, 1 + T * (fmpq(*(1 / alpha).as_integer_ratio()) if alpha else 0)
            u = t / (p * q)
        action = T - p.log() + sum(m * u**k / k for k, m in enumerate(terms, 1))
        if alpha:
            action += T - q.log() * fmpq(*alpha.as_integer_ratio())
    finally:
        ctx.cap = cap
    return [Fraction(int(action[k].p), 2 * int(action[k].q)) for k in range(1, len(terms) + 1)]


def _terms_row(model: _Model, row: partial[Row]) -> Row:
    weights = model.resummed.coefficients
    moments = [
        Fraction(m) if isinstance(m, int | Fraction) else Fraction(float(m))
        for m in model.spectrum.moments(max(weights))
    ]
    alpha = Fraction(float(model.alpha)) if model.alpha else None
    cumulants = rectangular_cumulants(moments, alpha) if alpha else free_cumulants(moments)
    ours = [weights.get(p, 0) * c for p, c in enumerate(cumulants, 1)]
    direct = direct_series(moments, alpha)
    agree = sum(left == right for left, right in zip(ours, direct, strict=True))
    note = f"at beta^{_ORDER}: {float(ours[-1]):.6g} and {float(direct[-1]):.6g}"
    return row("generated terms that agree", agree, len(direct), "exact", note=note)


def _sum_rows(model: _Model, row: partial[Row]) -> Iterator[Row]:
    def compared(identity: str, left: float, beta: float, allowance: float) -> Row:
        right, note = model.direct(beta), f"at beta = {beta:.4g}"
        return row(identity, left, right, "numeric", allowance=allowance, note=note)

    radius = max(map(abs, model.spectrum.edges)) or 1
    sides = 2 if model.alpha else 1
    unit = (radius * (1 + 1 / float(model.alpha))) ** -0.5 if model.alpha else 1 / radius
    small = unit / 8 ** (1 / sides)
    further = enumerate(model.law.cumulants(_ORDER // sides + 4), 1)
    tail = sum(abs(c) * small ** (p * sides) / p for p, c in further if p * sides > _ORDER)
    series = model.evaluated(model.resummed.series, small)
    yield compared(f"series to order {_ORDER}", series, small, float(tail) + 1e-11)

    beta, closed = min(model.critical_beta * 2 / 3, 3 * unit), model.resummed.closed_form
    value = model.solved(beta) if closed.has(sympy.Integral) else model.evaluated(closed, beta)
    yield compared("its sum to all orders", value, beta, 1e-8)
    if model.critical_beta < math.inf:
        beta = 2 * model.critical_beta
        value = model.solved(beta)
        yield compared("continued past the transition", value, beta, 1e-4 * max(abs(value), 1))
