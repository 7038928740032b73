"""The default method: the most accurate one that is affordable, and whose assumptions hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plefka_sym.evaluation.matrices import count_entries, is_sparse
from plefka_sym.solvers.couplings import Coupling
from plefka_sym.solvers.exact import Exact
from plefka_sym.solvers.models import Model
from plefka_sym.solvers.rectangular import Rectangular

# Costs in operations of a matrix product; 4e10 is about a second on two cores.
EXACT_COST = 1e10
PER_SITE_COST = 6e9
PER_SITE_LAST_RESORT = 3e11
MOST_FACTORISED = 12_000
_PROBES = 8


class Choice(NamedTuple):
    """A method to try, and why."""

    method: str
    reason: str
    order: int | None = None


def choices(model: Model) -> Iterator[Choice]:
    """Yield the methods that suit a model, best first. Later ones serve if an earlier one fails."""
    if Exact(model).cost <= EXACT_COST:
        yield Choice("exact", "the exact answer is affordable")
    _, coupling = model.parts(hollow=True)
    short, per_site = min(coupling.sizes), _per_site_cost(coupling)
    if isinstance(coupling, Rectangular) and coupling.is_operator and per_site > PER_SITE_COST:
        yield Choice("vamp", "an operator offers only products")
        return
    if per_site <= PER_SITE_COST:
        yield Choice("adatap", "one variance for each site is affordable")
    if not (isinstance(coupling, Rectangular) and coupling.is_operator):
        if has_independent_entries(coupling) and not is_dilute(coupling):
            yield Choice("amp", "the entries of the matrix look independent")
        if (
            not is_dilute(coupling)
            and short <= MOST_FACTORISED
            and has_even_rows(model.parts(hollow=False)[1])
        ):
            yield Choice("vamp", "the matrix looks rotationally invariant")
    if is_dilute(coupling) and not model.is_inference:
        yield Choice("tap", "the matrix is large and sparse", 4)
    if PER_SITE_COST < per_site <= PER_SITE_LAST_RESORT:
        yield Choice("adatap", "no cheaper method suits this matrix")
    if not model.is_inference:
        yield Choice("tap", "it assumes nothing but weak couplings", 2)
    elif per_site > PER_SITE_LAST_RESORT and has_independent_entries(coupling):
        yield Choice("amp", "the matrix is large, and has few short cycles")


def is_dilute(coupling: Coupling) -> bool:
    """Whether a typical site has so few neighbours that repeated edges matter."""
    matrix = coupling.matrix
    if isinstance(coupling, Rectangular) and coupling.is_operator:
        return False
    if is_sparse(matrix):
        return bool(count_entries(matrix) < 30 * max(matrix.shape))
    # A few rows give the effective number of entries in each.
    squares = matrix[:: len(matrix) // 64 + 1] ** 2
    counts = squares.sum(axis=1) ** 2 / np.maximum((squares**2).sum(axis=1), 1e-300)
    return bool(np.median(counts) * min(1, len(matrix) / matrix.shape[1]) < 10)


def has_independent_entries(coupling: Coupling) -> bool:
    """Whether the simple cycles of length 3 and 4 are negligible, as amp assumes."""
    rng = np.random.default_rng(0)
    probes = rng.choice([-1.0, 1.0], (coupling.sizes[0], _PROBES))
    last = len(coupling.sizes) - 1
    once = coupling.onto(last, probes)
    twice = coupling.onto(0, once)
    rows, columns = (coupling.squares_onto(n, np.ones(coupling.sizes[last - n])) for n in (0, last))
    # Tr (FFᵀ)² less its walks that go back on themselves, probed without the diagonal of FFᵀ.
    cycles = np.sum((twice - rows[:, None] * probes) ** 2) / _PROBES - columns @ columns
    scale = (rows @ rows + columns @ columns) or 1
    triangles = (
        0 if last else np.sum(once * twice) / _PROBES / np.sqrt(scale * coupling.strength or 1)
    )
    return bool(abs(cycles) < 0.05 * scale and abs(triangles) < 0.05)


def has_even_rows(coupling: Coupling) -> bool:
    """Whether every site sees the same spectrum, as far as the first two moments show.

    Rotational invariance needs that, and it is what one variance for each layer assumes. A GLM's
    rows may differ, as those of a matrix with only right-invariance do.
    """
    last = len(coupling.sizes) - 1
    norms = coupling.squares_onto(last, np.ones(coupling.sizes[0]))
    return bool(norms.std() <= 0.3 * norms.mean())


def affordable(model: Model) -> Iterator[tuple[str, int | None]]:
    """Yield each method that takes at most about a minute, and then the orders of tap from 1 up."""
    if Exact(model).cost <= 10 * EXACT_COST:
        yield "exact", None
    if _per_site_cost(model.coupling) <= 10 * PER_SITE_COST:
        yield "adatap", None
    if min(model.coupling.sizes) <= MOST_FACTORISED / 2:
        yield "vamp", None
    yield "amp", None
    if not model.is_inference:
        yield from (("tap", order) for order in range(1, 7))


def _per_site_cost(coupling: Coupling) -> float:
    short, long = min(coupling.sizes), max(coupling.sizes)
    return 2.0 * short**3 + 4.0 * short**2 * long * (len(coupling.sizes) - 1)
