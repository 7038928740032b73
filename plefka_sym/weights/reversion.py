"""The entropy at fixed correlations, by reverting the series of Φ on diagrams.

With Ω = Φ − Φ_0 − Φ_1, the connected correlation of a pair e is c_e = ∂Ω/∂J_e, and its coupling is
J_e = −∂S/∂c_e. Differentiate the first equation at c = 0 in each edge of a diagram H. By Faà di
Bruno's formula,

    0 = Σ Ω[e, f_1, …, f_n] ∏_b J_{f_b}[H_b]        for H of two edges or more.

The sum is over the partitions of H into blocks H_b, and over a pair f_b for each block. The term
with one block holds J_e[H] = −S[H, e], and all the others hold only smaller diagrams.

Derivatives are taken in K_ij = c_ij/(v_i v_j), which makes them polynomials with whole coefficients
in the variables v and a = κ3/v that all two-valued spins share.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, TypeAlias

from plefka_sym.diagrams.catalogue import enumerate_diagrams
from plefka_sym.diagrams.diagram import Diagram, numbered
from plefka_sym.diagrams.edges import first_blocks, is_closed
from plefka_sym.diagrams.numbering import Edges, multiplicities
from plefka_sym.series.series import Series
from plefka_sym.series.terms import Term, Terms
from plefka_sym.series.theory import Theory
from plefka_sym.sites.laurent import Laurent, monomial
from plefka_sym.sites.named import ISING
from plefka_sym.weights.dyson.expanding import dyson_series

Polynomial: TypeAlias = Any
"""One of FLINT's, in v_0, a_0, v_1, a_1, …"""
Pair: TypeAlias = tuple[int, ...]

MAX_ORDER = 10
_NAMES = "va"


def max_order(theory: Theory) -> int:
    """Return the last order that is reverted within about a minute."""
    return MAX_ORDER


def reverted_series(theory: Theory, order: int) -> Series:
    """Return S to an order."""

    def listing(k: int) -> Terms:
        terms = (reverted_term(theory, x) for x in enumerate_diagrams(k, is_leafless=True))
        return Terms(x for x in terms if x.weight)

    return Series(theory, order, True, listing)


def reverted_term(theory: Theory, diagram: Diagram) -> Term:
    """Return one diagram's term. Its weight, which may be zero, is the coefficient of ∏ c."""
    found = _entropy(diagram) if is_closed(diagram.edges) else _ring().constant(0)
    degrees = [((u, "v"), -degree) for u, degree in enumerate(diagram.degrees)]
    weight = Laurent(
        (
            monomial([*(((n // 2, _NAMES[n % 2]), int(x)) for n, x in enumerate(row)), *degrees]),
            Fraction(int(c), multiplicities(diagram.edges)),
        )
        for row, c in found.terms()
    )
    return Term.of_diagram(theory, diagram, weight)


@cache
def _entropy(diagram: Diagram) -> Polynomial:
    """Differentiate S in the K of each edge."""
    pair, *rest = diagram.edges
    if len(rest) == 1:
        return -_variances(pair)
    total = _ring().constant(0)
    for pairs, product in _products(tuple(rest), may_be_whole=False).items():
        if weight := _labelled(tuple(sorted((pair, *pairs))), of_entropy=False):
            total += weight * product
    return total


@lru_cache(maxsize=1 << 14)
def _products(edges: Edges, *, may_be_whole: bool) -> dict[Edges, Polynomial]:
    """Differentiate, in these edges, each product of couplings. Return those that are not zero."""
    if not edges:
        return {(): _ring().constant(1)}
    result: dict[Edges, Polynomial] = defaultdict(int)
    for block, rest, ways in first_blocks(edges):
        if (may_be_whole or rest) and (options := _couplings(block)):
            others = _products(rest, may_be_whole=True)
            for pair, coupling in options:
                coupling = coupling * ways
                for pairs, product in others.items():
                    result[tuple(sorted((pair, *pairs)))] += coupling * product
    return {pairs: product for pairs, product in result.items() if product}


@lru_cache(maxsize=1 << 16)
def _couplings(edges: Edges) -> list[tuple[Pair, Polynomial]]:
    """Differentiate, in these edges, the coupling of each pair. Return those that are not zero."""
    degrees = Counter(itertools.chain(*edges))
    ends = {u for u, degree in degrees.items() if degree == 1}
    pairs = (x for x in itertools.combinations(sorted(degrees), 2) if ends <= {*x})
    found = ((x, _labelled(tuple(sorted((x, *edges))), of_entropy=True)) for x in pairs)
    return [(pair, -weight / _variances(pair)) for pair, weight in found if weight]


@lru_cache(maxsize=1 << 17)
def _labelled(edges: Edges, *, of_entropy: bool) -> Polynomial:
    """Differentiate S or Ω in some edges, which keep their own numbering."""
    if not is_closed(edges):
        return 0
    diagram, names = numbered(edges)
    weight = _entropy(diagram) if of_entropy else _free_entropy(diagram.order).get(diagram)
    if not weight:
        return 0
    images = [_ring().gen(2 * name + n) for name in names for n in range(2)]
    return weight.compose(*images, *_ring().gens()[len(images) :])


@cache
def _free_entropy(order: int) -> dict[Diagram, Polynomial]:
    """Differentiate Φ in the J of each edge, for the diagrams of one order."""

    def converted(term: Term) -> Polynomial:
        variables = [*itertools.product(range(MAX_ORDER), _NAMES)]
        return _ring().from_dict(
            {
                tuple(dict(powers).get(x, 0) for x in variables): int(
                    c * multiplicities(term.edges)
                )
                for powers, c in term.weight.terms.items()
            }
        )

    series = dyson_series(Theory((ISING,)), order, None, None, False)
    return {term.diagram: converted(term) for term in series.terms(order)}


def _variances(pair: Pair) -> Polynomial:
    return _ring().gen(2 * pair[0]) * _ring().gen(2 * pair[1])


@cache
def _ring() -> Any:
    import flint

    return flint.fmpz_mpoly_ctx.get(("x", 2 * MAX_ORDER), "lex")
