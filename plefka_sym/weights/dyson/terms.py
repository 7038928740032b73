"""The recursion's terms, made on access from arrays and a table of shared weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from plefka_sym.diagrams.diagram import Diagram, diagrams_of
from plefka_sym.diagrams.numbering import adjacency, multiplicities
from plefka_sym.diagrams.paths import Paths
from plefka_sym.diagrams.rows import Ints, groups, slices, unique_rows
from plefka_sym.series.series import Series
from plefka_sym.series.terms import Term, Terms
from plefka_sym.series.theory import Theory
from plefka_sym.sites.factoring import Product, factored, shortened
from plefka_sym.sites.laurent import Laurent
from plefka_sym.sites.site import Site
from plefka_sym.weights.dyson.packed import Monomials, Polynomials, exact_product, narrowed
from plefka_sym.weights.dyson.recursion import Sites

Factoring = Callable[[Laurent, Any], Product]


class Rows(NamedTuple):
    """The terms of one order. A term's first vertices are the sites of its shared weight."""

    weight: Ints
    edges: Ints | Paths
    automorphisms: Ints

    @classmethod
    def joined(cls, order: int, parts: Sequence[Rows]) -> Rows:
        """Concatenate batches of rows, if there are any."""
        none = (np.zeros(0, np.int64), np.zeros((0, order, 2), np.uint8), np.zeros(0, np.int64))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, index: Any) -> Rows:
        """Return the rows at an index, a slice or a mask."""
        return Rows(self.weight[index], self.edges[index], self.automorphisms[index])

    def batches(self, size: int = 1 << 14) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield the rows in turn, so that the edges of them all are never spelt out at once."""
        for some in (slice(start, start + size) for start in range(0, len(self.weight), size)):
            yield self.weight[some], self.edges[some], self.automorphisms[some]


@dataclass(frozen=True, eq=False)
class Weights:
    """The table of shared weights: each is a weight times its multiplicities' factorials."""

    sites: Sites
    polynomials: Polynomials
    _products: dict[tuple[int, tuple[int, ...], Factoring], Product] = field(
        default_factory=dict, repr=False
    )

    @cached_property
    def theory(self) -> Theory:
        """The theory that these weights belong to."""
        return Theory(self.sites.families)

    def product(self, number: int, sides: tuple[int, ...], how: Factoring) -> Product:
        """Return one entry, factored. The last ones are kept, as neighbouring terms share them."""
        if (product := self._products.get((number, sides, how))) is None:
            product = how(self.laurent(number, sides), [self.sites.families[x] for x in sides])
            if len(self._products) >= 1 << 10:
                self._products.clear()
            self._products[number, sides, how] = product
        return product

    def laurent(self, number: int, sides: Sequence[int]) -> Laurent:
        """Unpack one entry, whose sites are on these sides."""
        ids = np.array([number])
        terms = self.polynomials.placed(ids, np.arange(len(sides))[None])
        names = self.sites.variables
        columns = sorted(
            ((site, name), site * self.sites.width + n)
            for site, side in enumerate(sides)
            for n, name in enumerate(names[side])
        )
        rows = terms.powers.reshape(len(terms.owner), -1).tolist()
        powers = (tuple((x, row[n]) for x, n in columns if row[n]) for row in rows)
        return Laurent(zip(powers, terms.coefficients.tolist(), strict=True))


class SharedTerm(Term):
    """A term whose weight is an entry of the table, times a variance for each vertex on a path.

    ``core`` is the diagram's vertex for each site of that entry.
    """

    def __init__(
        self, diagram: Diagram, weights: Weights, number: int, core: tuple[int, ...]
    ) -> None:
        self.__dict__.update(theory=weights.theory, diagram=diagram, edges=diagram.edges)
        self.__dict__.update(sides=diagram.sides, symmetry=diagram.automorphisms)
        self._weights, self._number, self._core = weights, number, core

    @cached_property
    def weight(self) -> Laurent:
        paths = tuple(((u, "v"), 1) for u in self._paths)
        rest = Laurent([(paths, Fraction(1, multiplicities(self.edges)))])
        return self._weights.laurent(self._number, self._sides).renumbered(self._core) * rest

    @cached_property
    def product(self) -> Product:
        return self._assembled(factored)

    def _shortened(self) -> Product:
        return self._assembled(shortened)

    def _assembled(self, how: Factoring) -> Product:
        parts = [self._weights.product(self._number, self._sides, how).renumbered(self._core)]
        parts += [_variance(how, self.theory.families[self.sides[u]], u) for u in self._paths]
        number = math.prod(x.coefficient for x in parts if x.coefficient != 1)
        # The parts have no site in common, so no factors combine.
        factors = tuple(factor for x in parts for factor in x.factors)
        return Product(Fraction(number, multiplicities(self.edges)), factors)

    @property
    def _sides(self) -> tuple[int, ...]:
        return tuple(self.sides[vertex] for vertex in self._core)

    @property
    def _paths(self) -> list[int]:
        return [u for u in range(len(self.sides)) if u not in self._core]


@cache
def _variance(how: Factoring, family: Site, site: int) -> Product:
    return how(Laurent.variable("v", site), {site: family})


class PackedTerms(Terms):
    """The terms of one order, which may be millions."""

    def __init__(self, weights: Weights, rows: Rows) -> None:
        self.weights, self.rows = weights, rows

    def __len__(self) -> int:
        return len(self.rows.weight)

    def __iter__(self) -> Iterator[Term]:
        kind = self.weights.theory.kind
        for numbers, edges, _ in self.rows.batches(2048):
            cores = self.weights.polynomials.sites[numbers].tolist()
            made = {}
            for size, index in groups(edges.max(axis=(1, 2)) + 1):
                diagrams = diagrams_of(adjacency(edges[index], size, kind), kind)
                for n, (diagram, origins) in zip(index.tolist(), diagrams, strict=True):
                    core = tuple(map(origins.index, range(cores[n])))
                    made[n] = SharedTerm(diagram, self.weights, int(numbers[n]), core)
            yield from (made[n] for n in range(len(made)))

    def take(self, index: slice | Ints) -> PackedTerms:
        return PackedTerms(self.weights, self.rows.take(index))

    def samples(self) -> tuple[Terms, Ints]:
        _, first, inverse = np.unique(self.rows.weight, return_index=True, return_inverse=True)
        return self.take(first), inverse

    @property
    def sizes(self) -> Ints:
        sizes = (edges.max(axis=(1, 2)) + 1 for _, edges, _ in self.rows.batches())
        return np.concatenate([np.zeros(0, np.uint8), *sizes])

    @property
    def edges(self) -> Ints:
        """Every term's edges, in no canonical numbering: shape (terms, order, 2)."""
        return self.rows.edges[:]

    @property
    def automorphisms(self) -> Ints:
        """Every term's number of automorphisms."""
        return self.rows.automorphisms

    def at_equal_sites(self, amounts: Ints) -> Iterator[tuple[tuple[int, ...], list[int]]]:
        """Yield the monomials of Σ amount × weight × multiplicities' factorials, at equal sites.

        The terms must have equally many vertices. Each has a row of amounts, and a monomial comes
        as the powers of the family's variables, with a row of coefficients.
        """
        table = self.weights.polynomials
        ids, inverse = np.unique(self.rows.weight, return_inverse=True)
        amounts = _added(inverse, amounts)
        for part in slices(table.lengths[ids], 1 << 18):
            terms = _at_equal_sites(table.take(ids[part]), int(self.rows.edges[:1].max()) + 1)
            first, monomial = unique_rows(terms.powers)
            totals = _added(monomial, amounts[part][terms.owner] * terms.coefficients[:, None])
            yield from zip(
                map(tuple, terms.powers[first, 0].tolist()), totals.tolist(), strict=True
            )


def packed(series: Series) -> list[PackedTerms]:
    """Return each order of a series of the recursion's theory in this form, whoever made it."""
    orders = series.orders()
    if len(own := [terms for terms in orders if isinstance(terms, PackedTerms)]) == len(orders):
        return own
    sites = Sites.of(series.theory, series.order)
    table = [Polynomials.empty(sites.width)]
    rows: dict[int, list[Rows]] = {k: [] for k in range(1, series.order + 1)}
    for number, term in enumerate(series):
        monomials = term.weight.terms
        powers = np.zeros((len(monomials), len(term.sides), sites.width), np.int8)
        for row, monomial in zip(powers, monomials, strict=True):
            for (site, name), power in monomial:
                row[site, sites.variables[term.sides[site]].index(name)] = power
        whole = np.array([int(c * multiplicities(term.edges)) for c in monomials.values()], object)
        table.append(
            Polynomials.of(Monomials(np.zeros(len(whole), int), powers, narrowed(whole)), 1)
        )
        edges = np.array([term.edges], np.uint8)
        rows[len(term.edges)].append(Rows(np.array([number]), edges, np.array([term.symmetry])))
    weights = Weights(sites, Polynomials.joined(table))
    return [PackedTerms(weights, Rows.joined(k, parts)) for k, parts in rows.items()]


def _at_equal_sites(weights: Polynomials, vertices: int) -> Monomials:
    """Give every site the same variables, and each further vertex, on a path, its variance."""
    owner = np.repeat(np.arange(len(weights)), weights.lengths)
    sites = weights.sites[owner]
    powers = np.add.reduceat(weights.powers, np.cumsum(sites) - sites, dtype=np.int16)
    powers[:, 1] += vertices - sites
    coefficients = exact_product(weights.coefficients, np.ones_like(owner))  # Now safe to add up.
    return Monomials(owner, powers[:, None], coefficients).collected()


def _added(group: Ints, amounts: Ints) -> Ints:
    """Add up the rows of each group, in unbounded integers."""
    totals = np.zeros((group.max(initial=-1) + 1, amounts.shape[1]), object)
    np.add.at(totals, group, amounts)
    return totals
