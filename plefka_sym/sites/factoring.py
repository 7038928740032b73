"""Weights as users see them: products of factors, in the public symbols."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache, partial

from plefka_sym.sites.laurent import Laurent, Monomial, Rational, Variable, monomial
from plefka_sym.sites.site import Site
from plefka_sym.sites.tables import Columns, Row, SiteMap, Table, columns_of, reading_ranks

Families = Sequence[Site] | Mapping[int, Site]
"""The family of each site."""

_Own = tuple[tuple[str, Row], ...]
"""One site's variables, each with its power in every term."""

_quotient = lru_cache(maxsize=1 << 12)(Fraction)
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
    sums: tuple[tuple[Table, int], ...] = ()

    @classmethod
    def of(cls, parts: Iterable[Product], number: Rational = 1) -> Product:
        """Multiply a number by some products."""
        powers: list[tuple[Variable, int]] = []
        sums: dict[Table, int] = {}
        for part in parts:
            number = number if part.coefficient == 1 else number * part.coefficient
            powers += part.powers
            for f, n in part.sums:
                sums[f] = sums.get(f, 0) + n
        return cls(number, monomial(powers), tuple([item for item in sums.items() if item[1]]))

    @property
    def variables(self) -> list[Variable]:
        """The variables that appear, some perhaps more than once."""
        return [*(x for x, _ in self.powers), *(x for f, _ in self.sums for x in f.variables)]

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
            self.coefficient if below == 1 else _quotient(self.coefficient, below),
            tuple([((sites[u], x), n) for (u, x), n in self.powers]),
            tuple([(f.moved(sites), n) for f, n in self.sums]),
        )


def factored(weight: Laurent, families: Families) -> Product:
    """Factor a polynomial in each site's own variables, and write it in the public ones."""
    return rewritten(*columns_of(weight), families, is_short=False)


def shortened(weight: Laurent, families: Families) -> Product:
    """Factor a polynomial as :func:`factored` does, but with the letters that a legend defines."""
    return rewritten(*columns_of(weight), families, is_short=True)


def rewritten(
    columns: Columns, coefficients: Sequence[Rational], families: Families, *, is_short: bool
) -> Product:
    """Do either for a polynomial that is given by its columns, with the variables sorted.

    What all its terms share comes out. What is left is the same for many weights, and is kept.
    """
    if not coefficients:
        return Product(0)
    parts, joint, core = [], list[int](), dict[Variable, Row]()
    for site, group in itertools.groupby(columns.items(), lambda item: item[0][0]):
        own = tuple([(name, tuple(column)) for (_, name), column in group if any(column)])
        if all(min(column) == max(column) for _, column in own):
            alone = tuple([(name, column[:1]) for name, column in own])
            parts.append(_of_one_site(alone, site, families[site], is_short))
        else:
            shared, rest = _shared(own, site, families[site], is_short)
            parts.append(shared)
            core |= {(len(joint), name): column for name, column in rest}
            joint.append(site)
    content = _content(coefficients)
    table = Table.of_columns(core, [c // content for c in coefficients])
    parts.append(
        _in_symbols(table, tuple([families[u] for u in joint]), is_short).renumbered(joint)
    )
    return _absorbed(Product.of(parts, content))


def _shared(own: _Own, site: int, family: Site, is_short: bool) -> tuple[Product, _Own]:
    """Take the powers that all terms share out of one site's columns.

    For Ising spins, multiplying out a power of v would swell the rest. Other variables stay in a
    short formula, where they may become part of a letter.
    """
    parts, rest, letter = [], [], family.variance_letter
    for name, column in own:
        if (least := min(column)) > 0 and (not is_short or (name == "v" and letter != "v")):
            column = tuple([n - least for n in column])
            parts.append(
                Product(1, (((site, letter), least),))
                if is_short
                else site_factor(family, name, site) ** least
            )
        rest += [(name, column)] * any(column)
    return Product.of(parts), tuple(rest)


@lru_cache(maxsize=1 << 12)
def _of_one_site(own: _Own, site: int, family: Site, is_short: bool) -> Product:
    """Rewrite a monomial of one site."""
    shared, rest = _shared(own, site, family, is_short)
    table = Table.of_columns({(0, name): column for name, column in rest}, [1])
    return shared * _in_symbols(table, (family,), is_short).renumbered([site])


@lru_cache(maxsize=1 << 12)
def _in_symbols(f: Table, families: tuple[Site, ...], is_short: bool) -> Product:
    """Write each site in public symbols, or in the shortest of its shorthands, and factor."""
    return factor(f.shortest([_ways(family, is_short) for family in families]))


@cache
def _ways(family: Site, is_short: bool) -> list[SiteMap]:
    if not is_short:
        return [partial(_in_public, family)]
    return [partial(_abbreviated, family, n) for n in range(len(family.shorthands(())))]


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
            whole = Table.of(host.laurent() * Laurent([(((below, n),), 1)]))
            return _absorbed(product * Product(1, ((below, -n),), ((host, -1), (whole, 1))))
    return product


@lru_cache(maxsize=1 << 10)
def site_factor(family: Site, name: str, site: int) -> Product:
    """Return one variable of a site, factored."""
    return factor(family.public(name).renumbered([site]))


def factor(polynomial: Laurent | Table) -> Product:
    """Factor over the rationals. A polynomial in m² stays one, so 1 − m² is not split."""
    columns, coefficients = columns_of(polynomial)
    shift = {x: min(column) for x, column in columns.items()}
    powers = tuple([item for item in shift.items() if item[1]])
    if len(coefficients) < 2:
        return Product(sum(coefficients), powers)
    strides, reduced = [], {}
    for x, column in columns.items():
        if stride := math.gcd(*{n - shift[x] for n in set(column)}):
            strides.append(stride)
            reduced[x] = [(n - shift[x]) // stride for n in column]
    content = _content(coefficients)
    variables, terms = Table.of_columns(reduced, [c // content for c in coefficients])
    sign, found = _irreducibles(terms, tuple(strides))
    sums = (
        (Table(tuple([variables[n] for n in kept]), rows), power) for kept, rows, power in found
    )
    return Product(sign * content, powers, tuple(sums))


@lru_cache(maxsize=1 << 10)
def _irreducibles(
    terms: frozenset[tuple[Row, Rational]], strides: Row
) -> tuple[int, list[tuple[list[int], frozenset[tuple[Row, Rational]], int]]]:
    """Factor a polynomial of content 1, whose variables are the powers ``strides`` of others.

    Return a sign, and for each factor the places of its variables, its terms and its power. The
    term that is read first is positive.
    """
    import flint

    ring = flint.fmpz_mpoly_ctx.get(("x", len(strides)), "lex")
    whole = ring.from_dict(dict(terms))
    # Most are A x + B, which factors only by what A and B share. FLINT is slower to see that.
    degrees = whole.degrees()
    is_prime = 1 in degrees and whole.gcd(whole.derivative(degrees.index(1))).is_one()
    unit, found = (1, [(whole, 1)]) if is_prime else whole.factor()
    sign, factors = int(unit), []
    for f, power in found:
        if len(found) == power == 1:  # Reading it back from FLINT is slow.
            sign, (rows, values) = 1, zip(*terms, strict=True)
        else:
            rows, values = tuple(tuple(map(int, x)) for x in f.monoms()), (*map(int, f.coeffs()),)
        columns = {
            (n, ""): column if stride == 1 else [k * stride for k in column]
            for n, (stride, column) in enumerate(zip(strides, zip(*rows, strict=True), strict=True))
            if any(column)
        }
        if min(zip(reading_ranks(columns, len(values)), values, strict=True))[1] < 0:
            sign, values = sign * (-1) ** power, tuple([-c for c in values])
        factors.append(([n for n, _ in columns], Table.of_columns(columns, values).terms, power))
    return sign, factors


def _content(coefficients: Collection[Rational]) -> Rational:
    """Return the positive number that leaves whole coefficients with no common divisor."""
    top, bottom = (
        math.gcd(*(c.numerator for c in coefficients)),
        math.lcm(*(c.denominator for c in coefficients)),
    )
    return top if bottom == 1 else Fraction(top, bottom)
