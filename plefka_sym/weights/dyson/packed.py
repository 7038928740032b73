"""Many polynomials in site variables, packed into integer arrays.

Coefficients are 64-bit integers while a bound shows that they fit, and Python's unbounded integers
otherwise; :func:`exact_product` is the only place where they grow. Powers are 8-bit: a weight is
homogeneous in each site's variables, of the vertex's degree, so that they stay within a few times
that degree. :class:`SiteMap` checks this for every monomial that it makes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plefka_sym.diagrams.rows import Ints, as_keys, paired, spread, unique_rows

_SAFE = 2.0**62  # Half the range of int64: far more slack than the bound's rounding needs.


class Monomials(NamedTuple):
    """The terms of a list of polynomials."""

    owner: Ints
    """The polynomial that each term belongs to, ascending."""
    powers: Ints
    """The power of each variable of each site: shape (terms, sites, variables)."""
    coefficients: Ints

    def collected(self) -> Monomials:
        """Add up like terms, and drop those that cancel."""
        first, inverse = unique_rows(self.powers, self.owner)
        totals = np.zeros(len(first), self.coefficients.dtype)
        np.add.at(totals, inverse, self.coefficients)
        kept = np.sort(first[totals != 0])
        return Monomials(self.owner[kept], self.powers.take(kept, axis=0), totals[inverse[kept]])


def exact_product(left: Ints, right: Ints) -> Ints:
    """Multiply integers in a type that holds each product, and any sum of them."""
    left, right = narrowed(left), narrowed(right)
    if left.dtype == right.dtype == np.int64:
        bound = np.einsum("i,i->", np.abs(left, dtype=float), np.abs(right, dtype=float))
        if bound < _SAFE:
            return np.asarray(left * right)
    return np.asarray(left.astype(object) * right.astype(object))


def narrowed(integers: Ints) -> Ints:
    """Return the integers as int64 if they all fit, and otherwise as they are."""
    try:
        return integers.astype(np.int64, copy=False)
    except OverflowError:
        return integers


class SiteMap:
    """Numbered linear maps on one site's polynomials, tabulated as their monomials turn up."""

    def __init__(self, image: Callable[[int, list[int]], list[tuple[list[int], int]]]) -> None:
        self._image = image
        self._known: dict[bytes, tuple[int, bytes, list[int]]] = {}

    def apply(self, terms: Monomials, sites: Ints, maps: Ints) -> Monomials:
        """Apply the map numbered ``maps[n]`` to the site ``sites[n]`` of each polynomial n."""
        count, size, width = terms.powers.shape
        site, which = sites[terms.owner], maps.astype(np.int8)[terms.owner]
        own = terms.powers.reshape(-1, width).take(np.arange(count) * size + site, axis=0)
        first, inverse = unique_rows(own, which)
        keys = as_keys(own[first], which[first]).tolist()
        rows = [self._known.get(key) or self._tabulate(key) for key in keys]
        images = np.frombuffer(b"".join(row[1] for row in rows), np.int8).reshape(-1, width)
        factors = narrowed(np.array([x for row in rows for x in row[2]], object))
        source, image = paired(spread(np.array([row[0] for row in rows], np.intp))[0], inverse)
        powers = terms.powers.take(source, axis=0)
        as_keys(powers.reshape(-1, width))[np.arange(len(source)) * size + site[source]] = as_keys(
            images
        ).take(image)
        coefficients = exact_product(terms.coefficients[source], factors[image])
        return Monomials(terms.owner[source], powers, coefficients)

    def _tabulate(self, key: bytes) -> tuple[int, bytes, list[int]]:
        *powers, which = np.frombuffer(key, np.int8).tolist()
        terms = self._image(which, powers)
        images = np.array([new for new, _ in terms], np.intp)
        check_powers(images)
        self._known[key] = len(terms), images.astype(np.int8).tobytes(), [x for _, x in terms]
        return self._known[key]


def check_powers(powers: Ints) -> None:
    """Raise unless the sum of any two of these powers, plus one, fits 8 bits."""
    if powers.size and not -63 <= powers.min() <= powers.max() <= 63:
        raise OverflowError("a power in a weight has outgrown 8 bits")


@dataclass(frozen=True)
class Polynomials:
    """A list of polynomials, each in its own number of sites."""

    sites: Ints
    lengths: Ints
    """The number of terms of each polynomial."""
    codes: Ints
    """For each site of each term of each polynomial, its row of ``site_powers``."""
    coefficients: Ints
    site_powers: Ints
    """The few monomials of one site that occur, with a column for each variable. The first is 1."""

    @classmethod
    def of(cls, terms: Monomials, count: int) -> Polynomials:
        """Pack ``count`` polynomials in the same number of sites."""
        _, size, width = terms.powers.shape
        rows = np.concatenate([np.zeros((1, width), np.int8), terms.powers.reshape(-1, width)])
        first, inverse = unique_rows(rows)
        check_powers(site_powers := rows[np.sort(first)])
        codes = np.argsort(np.argsort(first)).astype(np.min_scalar_type(len(first)))[inverse[1:]]
        lengths = np.bincount(terms.owner, minlength=count)
        return cls(np.full(count, size), lengths, codes, narrowed(terms.coefficients), site_powers)

    @classmethod
    def empty(cls, width: int) -> Polynomials:
        """Return no polynomials, in ``width`` variables a site."""
        none = np.zeros(0, np.int64)
        return cls(none, none, np.zeros(0, np.uint8), none, np.zeros((1, width), np.int8))

    @classmethod
    def joined(cls, parts: Iterable[Polynomials]) -> Polynomials:
        """Concatenate one or more lists of polynomials.

        The result grows in place, so parts that are made on demand never take as much room again.
        """
        known: dict[bytes, int] = {}
        wholes = [np.zeros(0, np.uint8) for _ in range(4)]
        for part in parts:
            numbers = [known.setdefault(x, len(known)) for x in as_keys(part.site_powers).tolist()]
            codes = np.array(numbers, np.min_scalar_type(len(known)))[part.codes]
            for n, array in enumerate((part.sites, part.lengths, codes, part.coefficients)):
                whole = wholes[n] = wholes[n].astype(np.result_type(wholes[n], array), copy=False)
                start = len(whole)
                whole.resize(start + len(array), refcheck=False)
                whole[start:] = array
        site_powers = np.frombuffer(b"".join(known), np.int8).reshape(len(known), -1)
        return cls(wholes[0], wholes[1], wholes[2], wholes[3], site_powers)

    @property
    def arrays(self) -> tuple[Ints, ...]:
        """The fields, in order."""
        return self.sites, self.lengths, self.codes, self.coefficients, self.site_powers

    @property
    def powers(self) -> Ints:
        """A row for each site of each term of each polynomial, and a column for each variable."""
        return self.site_powers.take(self.codes, axis=0)

    def __len__(self) -> int:
        return len(self.sites)

    @cached_property
    def _starts(self) -> tuple[Ints, Ints]:
        """Where each polynomial begins in ``coefficients``, and in ``codes``."""
        rows = self.lengths * self.sites
        return np.cumsum(self.lengths) - self.lengths, np.cumsum(rows) - rows

    def entry(self, number: int) -> tuple[Ints, Ints]:
        """Return one polynomial's powers, of shape (terms, sites, variables), and coefficients."""
        length, size = self.lengths[number], self.sites[number]
        term, row = (starts[number] for starts in self._starts)
        powers = self.site_powers[self.codes[row : row + length * size].reshape(length, size)]
        return powers, self.coefficients[term : term + length]

    def take(self, ids: Ints) -> Polynomials:
        """Return the polynomials ``ids``."""
        sites, lengths = self.sites[ids], self.lengths[ids]
        codes = self.codes.take(spread(lengths * sites, self._starts[1][ids])[1])
        coefficients = self.coefficients.take(spread(lengths, self._starts[0][ids])[1])
        return Polynomials(sites, lengths, codes, coefficients, self.site_powers)

    def placed(self, ids: Ints, places: Ints) -> Monomials:
        """Unpack the polynomials ``ids``, with the site ``places[n, u]`` of the n-th on site u.

        A place of −1 leaves site u without variables.
        """
        first, size = self._starts[0][ids], self.sites[ids]
        owner, term = spread(self.lengths[ids], first)
        # Gather the few rows of each polynomial first, and only then spread them over its terms.
        rows = (places + (self._starts[1][ids] - first * size)[:, None]).take(owner, axis=0)
        rows += (term * size.take(owner))[:, None]
        codes = self.codes.take(rows) * (places >= 0).take(owner, axis=0)
        return Monomials(owner, self.site_powers.take(codes, axis=0), self.coefficients.take(term))
