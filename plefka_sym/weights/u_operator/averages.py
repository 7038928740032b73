"""Cumulants of U and the V_k at β = 0, as polynomials in the couplings.

There the sites are independent, U = −Σ J_ij y_i y_j with y = x − m, and the Maxwell relation
λ = ∂Φ/∂μ gives V_k = k! Σ (∂Φ_k/∂μ)·T from the weights of order k. All cumulants of one diagram
come at once, from its coefficient in log⟨exp(t_1 U + t_2 V_2 + …)⟩. Parallel edges are told apart
throughout, which multiplies each coefficient by the factorials of the multiplicities.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial

from plefka_sym.diagrams.diagram import Diagram, numbered
from plefka_sym.diagrams.edges import connected_sets, first_blocks, has_leaf, is_closed, subsets
from plefka_sym.diagrams.numbering import Edges
from plefka_sym.series.theory import Theory
from plefka_sym.sites.laurent import Laurent, Monomial, monomial
from plefka_sym.sites.spins import Spins, v
from plefka_sym.weights.u_operator.formula import Operators

_COUNTERS = -1  # The site that holds the variables t_k, each named by its k.
_y, _T = Laurent.variable("y"), Laurent.variable("T")


class Averages:
    """The averages of one theory, with the V_k up to some k.

    ``weight`` gives that of a diagram of a lower order, with parallel edges told apart. What one
    diagram needs of its parts is kept by their shapes, and serves the next diagram too.
    """

    def __init__(self, theory: Theory, highest: int, weight: Callable[[Diagram], Laurent]) -> None:
        self._theory, self._highest, self._weight = theory, highest, weight
        self._operator, self._moment = cache(self._own_operator), cache(self._own_moment)
        self._products, self._cumulant = cache(self._own_products), cache(self._own_cumulant)

    def cumulants(self, diagram: Diagram) -> dict[Operators, Laurent]:
        """Return a diagram's coefficient in each cumulant."""
        return _by_operators(self._cumulant(diagram))

    def _families(self, diagram: Diagram) -> list[Spins]:
        return [x for side in diagram.sides if isinstance(x := self._theory.families[side], Spins)]

    def _placed(
        self, function: Callable[[Diagram], Laurent], edges: Edges, times: Laurent | int
    ) -> Laurent:
        """Multiply by a function of each connected part of some edges, on that part's vertices."""
        result = Laurent.of(times)
        for part in connected_sets(edges):
            shape, names = _shape(tuple(x for x in edges if x[0] in part), self._theory.kind)
            result *= function(shape).renumbered((*names, _COUNTERS))
        return result

    def _own_operator(self, diagram: Diagram) -> Laurent:
        """The coefficient of two or more edges in Σ t_k V_k."""
        weight, families = self._weight(diagram), enumerate(self._families(diagram))
        pulls = Laurent.sum(weight.map_site(u, partial(_pull, family)) for u, family in families)
        return _counter(diagram.order) * math.factorial(diagram.order) * pulls

    def _own_products(self, diagram: Diagram) -> Laurent:
        """Share all the edges among the V_k."""
        return Laurent.sum(
            self._placed(self._products, rest, self._placed(self._operator, block, ways))
            for block, rest, ways in _closed_blocks(diagram.edges)
            if len(block) <= self._highest
        )

    def _own_moment(self, diagram: Diagram) -> Laurent:
        """Average the products of the V_k on some edges, and of U = −Σ J y y on all the others."""
        terms = []
        for part, rest, ways in (x for x in subsets(diagram.edges) if not has_leaf(x[0])):
            ends = monomial(((u, "y"), 1) for edge in rest for u in edge)
            of_u = Laurent([(ends, ways)]) * (-_counter(1)) ** len(rest)
            terms.append(self._placed(self._products, part, of_u))
        result = Laurent.sum(terms)
        for site, family in enumerate(self._families(diagram)):
            result = result.map_site(site, partial(_average, family))
        return result

    def _own_cumulant(self, diagram: Diagram) -> Laurent:
        """Sites are independent, so only connected parts have one, and moments factorise."""
        return self._moment(diagram) - Laurent.sum(
            self._placed(self._moment, rest, self._placed(self._cumulant, block, ways))
            for block, rest, ways in _closed_blocks(diagram.edges)
            if rest
        )


def _counter(k: int) -> Laurent:
    return Laurent.variable(str(k), _COUNTERS)


_shape = lru_cache(maxsize=1 << 14)(numbered)


def _closed_blocks(edges: Edges) -> Iterator[tuple[Edges, Edges, int]]:
    """Yield the splits into a connected block and a rest, neither of which has a leaf.

    Only U can reach a leaf, and its y averages to zero.
    """
    for block, rest, ways in first_blocks(edges):
        if not has_leaf(rest) and is_closed(block):
            yield block, rest, ways


def _by_operators(cumulant: Laurent) -> dict[Operators, Laurent]:
    """Sort a polynomial's terms by their powers of the t_k."""
    sorted_terms: dict[Operators, list[Laurent]] = {}
    for powers, coefficient in cumulant.terms.items():
        counts = {int(name): n for (site, name), n in powers if site == _COUNTERS}
        operators = tuple(k for k in sorted(counts) for _ in range(counts[k]))
        repeats = math.prod(map(math.factorial, counts.values()))
        term = Laurent([(powers[len(counts) :], coefficient * repeats)])
        sorted_terms.setdefault(operators, []).append(term)
    return {operators: Laurent.sum(terms) for operators, terms in sorted_terms.items()}


@cache
def _pull(family: Spins, powers: Monomial) -> Laurent:
    """Return Σ_b T_b ∂/∂μ_b of a monomial."""
    f = Laurent([(powers, 1)])
    return Laurent.sum(T * family.slope(f, b) for b, T in enumerate((_y, _T)[: family.fixed], 1))


@cache
def _average(family: Spins, powers: Monomial) -> Laurent:
    """Average a monomial over one free site."""
    f, exponents = Laurent([(powers, 1)]), {name: n for (_, name), n in powers}
    if "T" in exponents:
        lowered = f / _T * (_y**2 - family.cumulant(3) / v * _y - v)
        return lowered.map_site(0, partial(_average, family))
    n = exponents.get("y", 0)
    return f / _y**n * family.central_moment(n)
