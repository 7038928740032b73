"""Weights as users see them: products of factors, in the public symbols."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache, partial

from plefka_sym.sites.laurent import Columns, Laurent, Monomial, Rational, Variable, monomial
from plefka_sym.sites.site import Site

Families = Sequence[Site] | Mapping[int, Site]
"""The family of each site."""

_ANY_ORDER = 100  # High enough that a family lists all of its abbreviations.


class Abbreviation(str):
    """A family's variable that stands for a sum of public symbols, in a denominator."""

    letter: str
    meaning: Laurent

    def __new__(cls, letter: str, meaning: Laurent) -> Abbreviation:
        name = super().__new__(cls, f"{letter} = {meaning}")
        name.letter, name.meaning = letter, meaning
        return name

    def __getnewargs__(self) -> tuple[object, ...]:  # type: ignore[override]
        return self.letter, self.meaning


@dataclass(frozen=True, slots=True)
class Product:
    """A rational number, times powers of variables, times powers of sums."""

    coefficient: Rational = 1
    powers: tuple[tuple[Variable, int], ...] = ()
    sums: tuple[tuple[Laurent, int], ...] = ()

    @classmethod
    def of(cls, parts: Iterable[Product], number: Rational = 1) -> Product:
        """Multiply a number by some products."""
        powers: list[tuple[Variable, int]] = []
        sums: dict[Laurent, int] = {}
        for part in parts:
            number = number if part.coefficient == 1 else number * part.coefficient
            powers += part.powers
            for f, n in part.sums:
                sums[f] = sums.get(f, 0) + n
        return cls(number, monomial(powers), tuple([item for item in sums.items() if item[1]]))

    @property
    def factors(self) -> list[tuple[Laurent, int]]:
        """The variables and the sums alike, each with its power."""
        return [*((Laurent.variable(x, u), n) for (u, x), n in self.powers), *self.sums]

    def __mul__(self, other: Product | Rational) -> Product:
        return Product.of((self, other if isinstance(other, Product) else Product(other)))

    def __pow__(self, power: int) -> Product:
        return Product(
            Fraction(self.coefficient) ** power,
            tuple((x, n * power) for x, n in self.powers),
            tuple((f, n * power) for f, n in self.sums),
        )

    def renumbered(self, sites: Sequence[int] | Mapping[int, int], below: int = 1) -> Product:
        """Move each site ``s`` to ``sites[s]``, one to one, and divide by a whole number."""
        return Product(
            self.coefficient if below == 1 else Fraction(self.coefficient, below),
            tuple([((sites[u], x), n) for (u, x), n in self.powers]),
            tuple([(f.moved(sites), n) for f, n in self.sums]),
        )


def factored(weight: Laurent, families: Families) -> Product:
    """Factor a polynomial in each site's own variables, and write it in the public ones."""
    return rewritten(weight.columns(), [*weight.terms.values()], families, is_short=False)


def shortened(weight: Laurent, families: Families) -> Product:
    """Factor a polynomial as :func:`factored` does, but with the letters that a legend defines."""
    return rewritten(weight.columns(), [*weight.terms.values()], families, is_short=True)


def rewritten(
    columns: Columns, coefficients: Sequence[Rational], families: Families, *, is_short: bool
) -> Product:
    """Do either for a polynomial that is given by its columns.

    What all its terms share comes out. What is left is the same for many weights, and is kept.
    """
    if not coefficients:
        return Product(0)
    columns, parts = dict(columns), []
    # A power of v comes out first: for Ising spins, multiplying it out would swell the rest.
    for (u, name), column in columns.items():
        letter = families[u].variance_letter
        if (least := min(column)) > 0 and (not is_short or name == "v" != letter):
            columns[u, name] = [n - least for n in column]
            parts.append(
                Product(1, (((u, letter), least),))
                if is_short
                else site_factor(families[u], name, u) ** least
            )
    joint = sorted({u for (u, _), column in columns.items() if min(column) < max(column)})
    alone = defaultdict(list)
    for (u, name), column in columns.items():
        if column[0] and u not in joint:
            alone[u].append(((0, name), column[0]))
    content = _content(coefficients)
    core = Laurent.of_columns(
        {(joint.index(u), name): x for (u, name), x in columns.items() if u in joint},
        [c // content for c in coefficients],
    )
    pieces = [(core, joint), *((Laurent([(tuple(x), 1)]), [u]) for u, x in alone.items())]
    for piece, sites in pieces:
        parts.append(
            _in_symbols(piece, tuple(families[u] for u in sites), is_short).renumbered(sites)
        )
    return _absorbed(Product.of(parts, content))


@lru_cache(maxsize=1 << 12)
def _in_symbols(f: Laurent, families: tuple[Site, ...], is_short: bool) -> Product:
    """Write each site in public symbols, or in the shortest of its shorthands, and factor."""
    for site, family in enumerate(families):
        ways = range(len(family.shorthands(())))
        images = (
            [partial(_abbreviated, family, n) for n in ways]
            if is_short
            else [partial(_in_public, family)]
        )
        f = min((f.map_site(site, image) for image in images), key=lambda x: len(x.terms))
    return factor(f)


@cache
def _abbreviated(family: Site, way: int, powers: Monomial) -> Laurent:
    """Put in the first shorthand whose lead divides a monomial, and go on with what is left.

    Meanwhile a prime sets the letters apart from the family's own variables.
    """
    present, whole = dict(powers), Laurent([(powers, 1)])
    for letter, lead, value in family.shorthands(powers)[way]:
        (wanted,) = lead.terms
        if all(present.get(x, 0) / n >= 1 for x, n in wanted):
            share = value.terms[wanted]
            rest = whole / lead * (Laurent.variable(f"{letter}'") - value + lead * share) / share
            return rest.map_site(0, partial(_abbreviated, family, way))
    letters = tuple(x for x in powers if x[0][1].endswith("'"))
    # Beside a letter, a variable that has an abbreviation is shorter as that.
    kept = {x for x in family.abbreviations(_ANY_ORDER) if letters}
    short = tuple(((0, Abbreviation(x, family.public(x))), n) for (_, x), n in powers if x in kept)
    own = tuple(x for x in powers if x not in letters and x[0][1] not in kept)
    plain = monomial(((0, x.removesuffix("'")), n) for (_, x), n in letters)
    return Laurent([(monomial(plain + short), 1)]) * _in_public(family, own)


@cache
def _in_public(family: Site, powers: Monomial) -> Laurent:
    """Write a monomial of site 0 in public symbols. A sum in a denominator is abbreviated."""
    result = Laurent.of(1)
    for (_, name), n in powers:
        public = family.public(name)
        is_short = n > 0 or len(public.terms) == 1
        result *= (public if is_short else Laurent.variable(Abbreviation(name, public))) ** n
    return result


def _absorbed(product: Product) -> Product:
    """Put a common denominator back into the longest sum that has its variable, as in κ3²/v."""
    for below, n in (x for x in product.powers if x[1] < 0):
        if hosts := [f for f, power in product.sums if power == 1 and below in f.variables]:
            host = max(hosts, key=lambda f: len(f.terms))
            whole = host * Laurent([(((below, n),), 1)])
            return _absorbed(product * Product(1, ((below, -n),), ((host, -1), (whole, 1))))
    return product


@lru_cache(maxsize=1 << 10)
def site_factor(family: Site, name: str, site: int) -> Product:
    """Return one variable of a site, factored."""
    return factor(family.public(name).renumbered([site]))


def factor(polynomial: Laurent) -> Product:
    """Factor over the rationals. A polynomial in m² stays one, so 1 − m² is not split."""
    columns = polynomial.columns()
    shift = {x: min(column) for x, column in columns.items()}
    stride = {
        x: n for x, column in columns.items() if (n := math.gcd(*{k - shift[x] for k in column}))
    }
    if not stride:
        return Product(sum(polynomial.terms.values()), monomial(shift.items()))
    content = _content(polynomial.terms.values())
    rows = zip(*([(k - shift[x]) // n for k in columns[x]] for x, n in stride.items()), strict=True)
    values = (c // content for c in polynomial.terms.values())
    parts = [Product(1, monomial(shift.items()))]
    for table, numbers, power in _irreducibles(frozenset(zip(rows, values, strict=True))):
        found = {
            x: [k * n for k in column] for (x, n), column in zip(stride.items(), table, strict=True)
        }
        part = Laurent.of_columns(found, numbers)
        sign = 1 if part.terms[min(part.terms, key=reading_order)] > 0 else -1
        parts.append(
            Product(sign**power, (), ((part if sign > 0 else -part, power),) * bool(part.variables))
        )
    return Product.of(parts, content)


@lru_cache(maxsize=1 << 10)
def _irreducibles(
    terms: frozenset[tuple[tuple[int, ...], int]],
) -> list[tuple[list[list[int]], list[int], int]]:
    """Factor a polynomial of content 1. Return each factor's columns, coefficients and power."""
    import flint

    rows, values = zip(*terms, strict=True)
    ring = flint.fmpz_mpoly_ctx.get(("x", len(rows[0])), "lex")
    sign, found = ring.from_dict(dict(terms)).factor()
    if [power for _, power in found] == [1]:
        return [([*map(list, zip(*rows, strict=True))], [*values], 1)]
    found += [(ring.constant(-1), 1)] * (sign < 0)
    return [
        ([[*map(int, x)] for x in zip(*f.monoms(), strict=True)], [*map(int, f.coeffs())], int(n))
        for f, n in found
    ]


def _content(coefficients: Collection[Rational]) -> Rational:
    """Return the positive number that leaves whole coefficients with no common divisor."""
    top, bottom = (
        math.gcd(*(c.numerator for c in coefficients)),
        math.lcm(*(c.denominator for c in coefficients)),
    )
    return top if bottom == 1 else Fraction(top, bottom)


def reading_order(powers: Monomial) -> tuple[int, int, Monomial]:
    """Sort the terms of a sum: those without denominators first, and then by degree."""
    below = degree = 0
    for _, n in powers:
        below, degree = below + (n < 0), degree + abs(n)
    return below, degree, powers
