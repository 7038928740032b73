"""Which mean-field methods suit a GLM's matrix."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.matrices import count_entries, is_sparse
from plefka_sym.models.couplings import Coupling
from plefka_sym.models.glm import GLM
from plefka_sym.models.models import Model
from plefka_sym.models.rectangular import Rectangular

PER_SITE_COST_OF_GLM, PER_SITE_COST, PER_SITE_LAST_RESORT = 1e7, 6e9, 3e11
"""The operations of a step of adatap that take no time at all, a blink, and some seconds."""
MOST_FACTORISED = 12_000
"""The Gram matrix of this side takes over a GB, and minutes to factorise."""
_LARGE = 100
"""With fewer rows or columns, the errors of the theories of large matrices pass the accuracy."""
_PROBES = 8
"""A product with this many vectors costs little more than one with a single vector."""
_LIKELY_SHARES, _LIKELY_SCATTER = (1e-3, 12), 1.2
"""By chance, one column in 10¹¹ lies outside, and thousands of them never scatter so much more."""
_FEW_ENTRIES, _FEW_STRONG_ENTRIES = 30, 10
"""For each site of a dilute matrix. Weighing normal entries by their squares counts a third."""
_SAMPLED_ROWS = 64
"""Enough to show a typical row."""


class Choice(NamedTuple):
    """A method to try, and why."""

    method: str
    reason: str


def choices(model: GLM) -> Iterator[Choice]:
    """Yield the methods that suit a GLM, best first. Later ones serve if an earlier one fails."""
    coupling, per_site = model.coupling, model.coupling.per_site_cost
    adatap = Choice("adatap", "one variance for each site is affordable")
    if coupling.is_opaque:
        yield Choice("vamp", "an operator offers only products")
        return
    # On a GLM of some size, variances by site gain nothing over the two cheaper methods.
    if is_first := per_site <= PER_SITE_COST_OF_GLM:
        yield adatap
    if not is_dilute(coupling):
        look, cheap = appearance(coupling), []
        if look.is_independent and not (coupling.is_operator and is_costly(model)):
            cheap.append(Choice("amp", "the entries of the matrix look independent"))
        # A Gaussian channel's message is the same whatever the variance of its input.
        has_like_rows = look.has_even_rows or model.channel.is_gaussian
        if look.is_invariant and has_like_rows and min(coupling.sizes) <= MOST_FACTORISED:
            cheap.append(Choice("vamp", "the matrix looks rotationally invariant"))
        yield from cheap if is_costly(model) else reversed(cheap)
    if not is_first and allows_adatap(model):
        yield adatap
    if is_dilute(coupling) and appearance(coupling).is_independent:
        yield Choice("amp", "the matrix is sparse, and has few short cycles")


def allows_adatap(model: GLM) -> bool:
    """Whether one variance for each site is affordable, as a last resort."""
    return not model.coupling.is_opaque and model.coupling.per_site_cost <= PER_SITE_LAST_RESORT


def has_uneven_columns(coupling: Rectangular) -> bool:
    """Whether products show columns of different sizes, in an operator that :func:`choices` trusts.

    If they are alike, the mean square of a column's products with normal probes follows a χ² law.
    """
    if not coupling.is_opaque:
        return False
    rng, rows = np.random.default_rng(0), coupling.sizes[0]
    squares = sum(coupling.onto(1, rng.standard_normal(rows)) ** 2 for _ in range(_PROBES))
    shares = squares / (np.mean(squares) or 1)
    low, high = _LIKELY_SHARES
    return bool(
        np.var(shares) * _PROBES / 2 > _LIKELY_SCATTER or np.any((shares < low) | (shares > high))
    )


def broken_assumption(model: Model, method: str) -> str:
    """Say how a matrix differs from what a named method assumes, if it visibly does."""
    if method not in ("amp", "vamp") or model.coupling.is_operator:
        return ""
    coupling = model.parts(hollow=False)[1]
    look = appearance(coupling)
    if method == "amp":
        return "" if look.is_independent else "the entries of the matrix do not look independent"
    return (
        ""
        if look.is_invariant and not is_dilute(coupling)
        else "the matrix does not look rotationally invariant"
    )


def is_dilute(coupling: Coupling) -> bool:
    """Whether a typical site has so few neighbours that repeated edges matter."""
    matrix = coupling.matrix
    if coupling.is_operator:
        return False
    if is_sparse(matrix):
        return bool(count_entries(matrix) < _FEW_ENTRIES * max(matrix.shape))
    # A few rows give the effective number of entries in each.
    squares = matrix[:: len(matrix) // _SAMPLED_ROWS + 1] ** 2
    counts = squares.sum(axis=1) ** 2 / np.maximum((squares**2).sum(axis=1), 1e-300)
    return bool(np.median(counts) * min(1, len(matrix) / matrix.shape[1]) < _FEW_STRONG_ENTRIES)


class Appearance(NamedTuple):
    """What a few products with a matrix say of it."""

    is_independent: bool
    """Its simple cycles of length 3 and 4 are negligible, as amp assumes."""
    is_invariant: bool
    """Its columns' norms are as even as a random rotation leaves them, as vamp assumes."""
    has_even_rows: bool
    """So are those of its rows."""


def appearance(coupling: Coupling) -> Appearance:
    """Probe a matrix with random signs."""
    last = len(coupling.sizes) - 1
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (coupling.sizes[0], _PROBES))
    rows, columns = coupling.square_sums[0], coupling.square_sums[last]
    if not rows.any():
        return Appearance(True, True, True)
    once = coupling.onto(last, probes)
    if last and _repeats(once):
        return Appearance(False, False, False)
    # Columns of different sizes are evened out, or a few large ones would drown the rest.
    even = np.where(columns > 0, columns.mean() / np.maximum(columns, 1e-300), 0)
    twice, levelled = np.hsplit(coupling.onto(0, np.hstack([once, once * even[:, None]])), 2)
    # The 4-cycles are Tr (FFᵀ)², less the walks that go back on themselves.
    off_diagonal = np.sum((twice - rows[:, None] * probes) ** 2) / _PROBES
    levelled_rows, returns = coupling.squares_onto(0, even), np.sum((even * columns) ** 2)
    cycles = np.sum((levelled - levelled_rows[:, None] * probes) ** 2) / _PROBES - returns
    scale = levelled_rows @ levelled_rows + returns
    triangles = (
        0 if last else np.sum(once * twice) / _PROBES / np.sqrt(2 * rows @ rows * rows.sum())
    )
    # A twentieth does amp no harm, and the rest is twice the noise of the probes.
    allowance = 0.05 + 2 / np.sqrt(_PROBES * min(coupling.sizes))
    is_independent = abs(cycles) < allowance * scale and abs(triangles) < allowance
    trace = off_diagonal + rows @ rows
    is_invariant = _is_even(columns, trace) and bool(columns.min() > 0)
    return Appearance(bool(is_independent), is_invariant, _is_even(rows, trace))


def _is_even(diagonal: Array, trace: float) -> bool:
    """Whether a Gram matrix's diagonal is that of a random rotation, given its square's trace."""
    # A rotation gives each entry the variance 2/N times that of the spectrum.
    mean, size = diagonal.mean(), len(diagonal)
    spread, gaps = np.sqrt(2 * max(trace / size - mean**2, 0) / size), np.abs(diagonal - mean)
    # Beyond chance, which is 8 spreads for the largest gap and 2 for all, a tenth does no harm.
    return bool(gaps.max() < 8 * spread + mean / 10 and gaps.std() < 2 * spread + mean / 10)


def _repeats(sketches: Array) -> bool:
    """Whether two columns are parallel, given their products with the probes."""
    norms = np.linalg.norm(sketches, axis=1, keepdims=True)
    units = (sketches / (norms + (norms == 0)))[norms[:, 0] > 0]
    units = units[np.argsort(np.abs(units[:, 0]))]
    cosines = np.abs(np.sum(units[1:] * units[:-1], axis=1))
    # Where most are, the matrix has rank 1, which its spectrum shows.
    return bool(0 < np.count_nonzero(cosines > 1 - 1e-7) < len(units) / 2)


def is_large(model: Model) -> bool:
    """Whether a GLM has enough rows and columns to try the theories of large matrices first."""
    return min(model.coupling.sizes) >= _LARGE


def is_costly(model: Model) -> bool:
    """Whether a model is too large for one variance a site to be the first choice."""
    return model.coupling.per_site_cost > PER_SITE_COST
