"""The table of weights that many terms share, and a term that reads its weight from there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from plefka_sym.diagrams.diagram import Diagram
from plefka_sym.diagrams.numbering import multiplicities
from plefka_sym.series.terms import Term
from plefka_sym.series.theory import Theory
from plefka_sym.sites.factoring import Product, rewritten
from plefka_sym.sites.laurent import Laurent
from plefka_sym.sites.tables import Columns, Table
from plefka_sym.weights.dyson.packed import Polynomials
from plefka_sym.weights.dyson.recursion import Sites

_PRODUCTS_KEPT = 1 << 11
"""As many as one batch of terms can ask for."""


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
            if len(self._products) >= _PRODUCTS_KEPT:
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
