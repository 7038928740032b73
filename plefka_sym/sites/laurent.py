"""Exact Laurent polynomials in the variables of numbered sites."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

Rational: TypeAlias = int | Fraction
Variable: TypeAlias = tuple[int, str]
"""A site and a name, such as ``(0, "kappa3")``."""
Monomial: TypeAlias = tuple[tuple[Variable, int], ...]
"""Variables in sorted order, each with a non-zero power."""


def monomial(powers: Iterable[tuple[Variable, int]]) -> Monomial:
    """Multiply powers of variables, which may repeat."""
    total: dict[Variable, int] = {}
    for variable, power in powers:
        total[variable] = total.get(variable, 0) + power
    return tuple(sorted([item for item in total.items() if item[1]]))


def _times(left: Monomial, right: Monomial) -> Monomial:
    if not (left and right):
        return left or right
    total = dict(left)
    for variable, n in right:
        if power := total.pop(variable, 0) + n:
            total[variable] = power
    return tuple(sorted(total.items()))


@lru_cache(maxsize=1 << 13)
def _at_site(f: Laurent, site: int) -> list[tuple[Monomial, Rational]]:
    return [*f.renumbered([site]).terms.items()]


class Laurent:
    """A sparse polynomial with rational coefficients and integer powers of either sign.

    SymPy's and FLINT's polynomials have no negative powers, and do not pickle.

    Examples
    --------
    >>> v = Laurent.variable("v")
    >>> (v + 1) * (v - 1) / v == v - v**-1
    True
    """

    __slots__ = ("_hash", "_variables", "terms")

    def __init__(self, terms: Iterable[tuple[Monomial, Rational]] = ()) -> None:
        # Hashing the monomials is most of the cost, so each is hashed once if that is enough.
        listed = list(terms)
        total = dict(listed)
        if len(total) < len(listed):
            total = dict.fromkeys(total, 0)
            for powers, coefficient in listed:
                total[powers] += coefficient
        self.terms = total if all(total.values()) else {x: c for x, c in total.items() if c}
        self._hash = 0
        self._variables: list[Variable] = []

    def __reduce__(self) -> tuple[object, ...]:
        return Laurent, ([*self.terms.items()],)  # Another process has other hashes.

    @classmethod
    @lru_cache(maxsize=1 << 12)
    def variable(cls, name: str, site: int = 0) -> Laurent:
        """Return one variable."""
        return cls([((((site, name), 1),), 1)])

    @classmethod
    def of(cls, value: Laurent | Rational) -> Laurent:
        """Return a polynomial as it is, and a number as a constant."""
        if isinstance(value, Laurent):
            return value
        # Whole numbers multiply and hash many times faster than fractions.
        return cls([((), value.numerator if value.denominator == 1 else value)])

    @classmethod
    def sum(cls, parts: Iterable[Laurent]) -> Laurent:
        """Add many polynomials in one pass."""
        return cls(term for part in parts for term in part.terms.items())

    @property
    def variables(self) -> list[Variable]:
        """The variables that appear, sorted."""
        if not self._variables:
            self._variables = sorted({x for powers in self.terms for x, _ in powers})
        return self._variables

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Laurent) and self.terms == other.terms

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self.terms.items()))
        return self._hash

    def __repr__(self) -> str:
        return f"Laurent({list(self.terms.items())})"

    def __add__(self, other: Laurent | Rational) -> Laurent:
        return Laurent.sum((self, Laurent.of(other)))

    def __mul__(self, other: Laurent | Rational) -> Laurent:
        right = Laurent.of(other).terms.items()
        return Laurent([(_times(p, q), c * d) for p, c in self.terms.items() for q, d in right])

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Laurent:
        return self * -1

    def __sub__(self, other: Laurent | Rational) -> Laurent:
        return self + -other

    def __rsub__(self, other: Rational) -> Laurent:
        return -self + other

    def __truediv__(self, other: Laurent | Rational) -> Laurent:
        return self * Laurent.of(other) ** -1

    def __pow__(self, exponent: int) -> Laurent:
        """Raise to a power; only a single term has negative ones."""
        if exponent > 0:
            return self if exponent == 1 else self * self ** (exponent - 1)
        if exponent == 0:
            return Laurent.of(1)
        ((powers, coefficient),) = self.terms.items()
        inverse = coefficient if abs(coefficient) == 1 else 1 / Fraction(coefficient)
        return Laurent([(tuple((x, -n) for x, n in powers), inverse)]) ** -exponent

    def renumbered(self, sites: Sequence[int] | Mapping[int, int]) -> Laurent:
        """Move each site ``s`` to ``sites[s]``; several may merge."""
        return Laurent(
            (monomial([((sites[site], name), n) for (site, name), n in powers]), coefficient)
            for powers, coefficient in self.terms.items()
        )

    def map_site(self, site: int, image: Callable[[Monomial], Laurent]) -> Laurent:
        """Apply a linear map to one site's variables, given on the monomials of site 0."""

        images: dict[Monomial, list[tuple[Monomial, Rational]]] = {}
        terms, low, high = [], ((site, ""), 0), ((site + 1, ""), 0)
        for powers, coefficient in self.terms.items():
            start, end = bisect_left(powers, low), bisect_left(powers, high)
            before, own, after = powers[:start], powers[start:end], powers[end:]
            if (found := images.get(own)) is None:
                result = image(tuple([((0, name), n) for (_, name), n in own]))
                found = images[own] = _at_site(result, site)
            for new, c in found:
                terms.append((before + new + after, coefficient * c))
        return Laurent(terms)

    def substituted(self, image: Callable[[str], Laurent]) -> Laurent:
        """Replace each variable of a function of site 0 by a polynomial."""
        return Laurent.sum(
            math.prod((image(name) ** n for (_, name), n in powers), start=Laurent.of(c))
            for powers, c in self.terms.items()
        )

    def derivative(self, rate: Callable[[Variable], Laurent]) -> Laurent:
        """Differentiate along the flow in which each variable changes at its ``rate``."""
        return Laurent.sum(
            Laurent([(_times(powers, ((variable, -1),)), coefficient * n)]) * rate(variable)
            for powers, coefficient in self.terms.items()
            for variable, n in powers
        )
