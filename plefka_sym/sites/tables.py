"""Polynomials as tables of powers, the form in which long ones are factored and printed.

Moving a table to other sites only renames its columns, so all its copies share their rows.
"""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from plefka_sym.sites.laurent import Laurent, Monomial, Rational, Variable

Row: TypeAlias = tuple[int, ...]
"""The power of each variable in one term."""
Columns: TypeAlias = Mapping[Variable, Sequence[int]]
"""Variables, each with its power in every term."""
SiteMap: TypeAlias = Callable[[Monomial], Laurent]
"""A linear map on one site's functions, given on the monomials of site 0."""
_Terms: TypeAlias = Iterable[tuple[Row, Rational]]


class Table(NamedTuple):
    """A polynomial: its variables, and each term's row of powers with its coefficient."""

    variables: tuple[Variable, ...]
    terms: frozenset[tuple[Row, Rational]]

    @classmethod
    def of(cls, f: Laurent) -> Table:
        """Tabulate a polynomial."""
        return cls.of_columns(*columns_of(f))

    @classmethod
    def of_columns(cls, columns: Columns, coefficients: Sequence[Rational]) -> Table:
        """Return the polynomial with these columns and coefficients."""
        rows = zip(*columns.values(), strict=True) if columns else [()] * len(coefficients)
        return cls(tuple(columns), frozenset(zip(rows, coefficients, strict=True)))

    def laurent(self) -> Laurent:
        """Return the polynomial in the form that has arithmetic."""
        columns, coefficients = columns_of(self)
        monomials: list[Monomial] = [()] * len(coefficients)
        for x, column in columns.items():
            powers = {n: ((x, n),) if n else () for n in set(column)}
            monomials = [*map(operator.add, monomials, map(powers.__getitem__, column))]
        return Laurent(zip(monomials, coefficients, strict=True))

    def moved(self, sites: Sequence[int] | Mapping[int, int]) -> Table:
        """Move each site ``s`` to ``sites[s]``, one to one."""
        return Table(tuple([(sites[u], x) for u, x in self.variables]), self.terms)

    def shortest(self, ways: Sequence[Sequence[SiteMap]]) -> Table:
        """Rewrite the sites 0, 1, … in turn, each by the way of its own that leaves fewest terms.

        The variables must be sorted by site.
        """
        variables: list[Variable] = []
        terms: _Terms = self.terms
        for site, maps in enumerate(ways):
            # The site's columns come first, and its new ones go last.
            names = tuple([x for u, x in self.variables if u == site])
            groups, width = defaultdict(list), len(names)
            for row, coefficient in terms:
                groups[row[:width]].append((row[width:], coefficient))
            images = (_images(image, names, frozenset(groups)) for image in maps)
            names, terms = min(
                ((new, _combined(groups, rows)) for new, rows in images), key=lambda x: len(x[1])
            )
            variables += [(site, x) for x in names]
        return Table(tuple(variables), frozenset(terms))


def columns_of(f: Laurent | Table) -> tuple[Columns, Sequence[Rational]]:
    """Return a polynomial's columns, with the variables sorted, and its coefficients."""
    if isinstance(f, Table):
        if not f.terms:
            return {}, ()
        rows, coefficients = zip(*f.terms, strict=True)
        return dict(sorted(zip(f.variables, zip(*rows, strict=True), strict=True))), coefficients
    columns = {x: [0] * len(f.terms) for x in f.variables}
    for row, powers in enumerate(f.terms):
        for x, n in powers:
            columns[x][row] = n
    return columns, [*f.terms.values()]


def reading_ranks(columns: Columns, count: int) -> list[tuple[float, ...]]:
    """Rank the terms of a sum: those without denominators first, then by degree, then by name.

    The variables must be sorted.
    """
    below, degrees = [0] * count, [0] * count
    for column in columns.values():
        if min(column) < 0:
            below = [k + (n < 0) for k, n in zip(below, column, strict=True)]
        degrees = [*map(operator.add, degrees, map(abs, column))]
    present = ([n or math.inf for n in column] for column in columns.values())
    return [*zip(below, degrees, *present, strict=True)]


@lru_cache(maxsize=1 << 12)
def _images(
    image: SiteMap, names: tuple[str, ...], rows: frozenset[Row]
) -> tuple[tuple[str, ...], dict[Row, list[tuple[Row, Rational]]]]:
    """Map some monomials of one site. Return the new variables, and each image's terms in them."""
    found = {
        row: image(tuple([((0, x), n) for x, n in zip(names, row, strict=True) if n]))
        for row in rows
    }
    variables = tuple(sorted({x for f in found.values() for x in f.variables}))
    return tuple([x for _, x in variables]), {row: _rows(f, variables) for row, f in found.items()}


@lru_cache(maxsize=1 << 12)
def _rows(f: Laurent, variables: tuple[Variable, ...]) -> list[tuple[Row, Rational]]:
    absent = dict.fromkeys(variables, 0)
    return [(tuple((absent | dict(powers)).values()), c) for powers, c in f.terms.items()]


def _combined(
    groups: Mapping[Row, _Terms], images: Mapping[Row, _Terms]
) -> list[tuple[Row, Rational]]:
    """Multiply each monomial's image by the terms of the other sites that go with it, and add."""
    total: dict[Row, Rational] = {}
    for own, others in groups.items():
        for new, share in images[own]:
            for rest, coefficient in others:
                row = rest + new
                total[row] = total.get(row, 0) + share * coefficient
    return [term for term in total.items() if term[1]]
