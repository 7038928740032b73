"""The recursion's terms, made on access from arrays and a table of shared weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plefka_sym.diagrams.diagram import Diagram, diagrams_of
from plefka_sym.diagrams.numbering import adjacency, multiplicities
from plefka_sym.diagrams.paths import Paths
from plefka_sym.diagrams.rows import Ints, groups, slices, unique_rows
from plefka_sym.series.series import Series
from plefka_sym.series.terms import Term, Terms
from plefka_sym.series.theory import Theory
from plefka_sym.sites.factoring import Product, rewritten
from plefka_sym.sites.laurent import Laurent
from plefka_sym.sites.tables import Columns, Table
from plefka_sym.weights.dyson.packed import Monomials, Polynomials, exact_product, narrowed
from plefka_sym.weights.dyson.recursion import Sites

_TERMS_AT_ONCE, _ROWS_AT_ONCE, _MONOMIALS_AT_ONCE = 1 << 11, 1 << 14, 1 << 18
"""As objects or as arrays, these take a few MB: enough to hide the cost of NumPy's calls."""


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
        edges = self.edges.take(index) if isinstance(self.edges, Paths) else self.edges[index]
        return Rows(self.weight[index], edges, self.automorphisms[index])

    def batches(self, size: int = _ROWS_AT_ONCE) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Yield the rows in turn, so that the edges of them all are never spelt out at once."""
        for some in (slice(start, start + size) for start in range(0, len(self.weight), size)):
            yield self.weight[some], self.edges[some], self.automorphisms[some]


@dataclass(frozen=True, eq=False)
class Weights:
    """The table of shared weights: each is a weight times its multiplicities' factorials."""

    sites: Sites
    polynomials: Polynomials
    _products: dict[tuple[int, tuple[int, ...], bool], Product] = field(
        default_factory=dict, repr=False
    )

    @cached_property
    def theory(self) -> Theory:
        """The theory that these weights belong to."""
        return Theory(self.sites.families)

    def product(self, number: int, sides: tuple[int, ...], *, is_short: bool) -> Product:
        """Return an entry times the variance of each further site, factored.

        The last ones are kept, as neighbouring terms share them.
        """
        if (product := self._products.get((number, sides, is_short))) is None:
            families = [self.sites.families[x] for x in sides]
            if len(sides) > self.polynomials.sites[number]:
                further = rewritten({(len(sides) - 1, "v"): [1]}, [1], families, is_short=is_short)
                product = self.product(number, sides[:-1], is_short=is_short) * further
            else:
                product = rewritten(*self.unpacked(number, sides), families, is_short=is_short)
            if len(self._products) >= _TERMS_AT_ONCE:
                self._products.clear()
            self._products[number, sides, is_short] = product
        return product

    def unpacked(self, number: int, sides: Sequence[int]) -> tuple[Columns, list[int]]:
        """Unpack an entry times the variance of each further site. The sites are on these sides."""
        names = self.sites.variables
        powers, coefficients = self.polynomials.entry(number)
        table = powers.transpose(1, 2, 0).tolist()
        columns = {
            (u, x): column
            for u, site in enumerate(table)
            for x, column in zip(names[sides[u]], site, strict=False)
        }
        columns |= {(u, "v"): [1] * len(powers) for u in range(len(table), len(sides))}
        return dict(sorted(columns.items())), coefficients.tolist()


class SharedTerm(Term):
    """A term whose weight is an entry of the table, times a variance for each vertex on a path.

    ``places`` is the diagram's vertex for each site of that entry, and then those on paths.
    """

    def __init__(
        self, diagram: Diagram, weights: Weights, number: int, places: Sequence[int]
    ) -> None:
        sides = diagram.sides if diagram.kind == "bipartite" else (0,) * len(places)
        self.__dict__.update(
            theory=weights.theory,
            diagram=diagram,
            edges=diagram.edges,
            sides=sides,
            symmetry=diagram.automorphisms,
        )
        self._weights, self._number, self._places = weights, number, places

    @cached_property
    def weight(self) -> Laurent:
        shared = Table.of_columns(*self._weights.unpacked(self._number, self._sides)).laurent()
        return shared.renumbered(self._places) * Fraction(1, multiplicities(self.edges))

    @cached_property
    def product(self) -> Product:
        return self._assembled(is_short=False)

    def _shortened(self) -> Product:
        return self._assembled(is_short=True)

    def _assembled(self, *, is_short: bool) -> Product:
        shared = self._weights.product(self._number, self._sides, is_short=is_short)
        return shared.renumbered(self._places, multiplicities(self.edges))

    @property
    def _sides(self) -> tuple[int, ...]:
        return tuple([self.sides[u] for u in self._places]) if any(self.sides) else self.sides


class PackedTerms(Terms):
    """The terms of one order, which may be millions."""

    def __init__(self, weights: Weights, rows: Rows) -> None:
        self.weights, self.rows = weights, rows

    def __len__(self) -> int:
        return len(self.rows.weight)

    def __iter__(self) -> Iterator[Term]:
        kind = self.weights.theory.kind
        for numbers, edges, _ in self.rows.batches(_TERMS_AT_ONCE):
            made = {}
            for size, index in groups(edges.max(axis=(1, 2)) + 1):
                diagrams, origins = zip(
                    *diagrams_of(adjacency(edges[index], size, kind), kind), strict=True
                )
                terms = zip(
                    diagrams, numbers[index].tolist(), np.argsort(origins).tolist(), strict=True
                )
                for n, (diagram, number, places) in zip(index.tolist(), terms, strict=True):
                    made[n] = SharedTerm(diagram, self.weights, number, places)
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
        for part in slices(table.lengths[ids], _MONOMIALS_AT_ONCE):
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
