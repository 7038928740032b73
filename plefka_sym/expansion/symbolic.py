"""Weights, sums and expansions as SymPy expressions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import sympy

from plefka_sym.errors import InputError, whole_number
from plefka_sym.expansion.entropy import entropy
from plefka_sym.expansion.equations import Equations, unrestricted_sums
from plefka_sym.expansion.expansion import Expansion
from plefka_sym.expansion.factoring import Product
from plefka_sym.expansion.laurent import Laurent, Variable
from plefka_sym.expansion.spins import Spins
from plefka_sym.expansion.sums import IndexSum, index_names, is_row_index, term_sums

Symbols = Callable[[str, Any], sympy.Expr]
"""Makes the symbol with a name at a site."""

MAX_EXPLICIT_TERMS = 200_000
beta, N, M = sympy.symbols("beta N M")


@cache
def plain_symbol(name: str, site: Any) -> sympy.Expr:
    """Return ``m_0`` for a site, or ``J_0_1`` for a pair."""
    return sympy.Symbol("_".join(map(str, (name, *(site if isinstance(site, tuple) else [site])))))


@cache
def indexed_symbol(name: str, site: Any) -> sympy.Expr:
    """Return ``m[i]`` for a site, ``J[i, j]`` for a pair, or ``m_row[mu]`` for a row of F."""
    is_row = not isinstance(site, tuple) and is_row_index(site.name)
    return sympy.IndexedBase(name + "_row" * is_row)[site]


@cache
def _power(symbols: Symbols, name: str, site: Any, power: int) -> sympy.Expr:
    if name == "pi_e":
        return (sympy.pi * sympy.E) ** power
    if name == "D":
        v, kappa3, kappa4 = (symbols(x, site) for x in ("v", "kappa3", "kappa4"))
        return (kappa4 + 2 * v**2 - kappa3**2 / v) ** power
    return symbols(name, site) ** power


def laurent_to_sympy(
    polynomial: Laurent, symbols: Symbols = plain_symbol, sites: Sequence[Any] | None = None
) -> sympy.Expr:
    """Convert a polynomial in public variables, with site s at ``sites[s]`` if that is given."""

    def power(variable: Variable, n: int) -> sympy.Expr:
        site, name = variable
        return _power(symbols, name, site if sites is None else sites[site], n)

    terms = polynomial.terms.items()
    return sympy.Add(*(sympy.Mul(c, *itertools.starmap(power, powers)) for powers, c in terms))


def product_to_sympy(
    product: Product, symbols: Symbols = plain_symbol, sites: Sequence[Any] | None = None
) -> sympy.Expr:
    """Convert a product, and keep it factored."""
    factors = (laurent_to_sympy(factor, symbols, sites) ** n for factor, n in product.factors)
    number, rest = sympy.Rational(product.coefficient), sympy.Mul(*factors)
    # SymPy would multiply a number into a lone sum.
    return sympy.Mul(number, rest, evaluate=not rest.is_Add or number == 1)


class DistinctSum(sympy.Expr):  # type: ignore[misc]
    """A sum over indices that are pairwise distinct within each range.

    ``DistinctSum(f, [(i, N, 0), (j, N, 0)], [(k, N, 0)])`` sums f over i ≠ j from 0 to N − 1, both
    unequal to the free index k. The last number is the side: a row never excludes a column.
    ``doit()`` writes the sum out once the sizes are numbers.
    """

    is_commutative = True

    def __new__(cls, summand: Any, bound: Any, free: Any = ()) -> Any:
        if summand == 0:
            return sympy.S.Zero
        limits = (sympy.Tuple(*(sympy.Tuple(*limit) for limit in x)) for x in (bound, free))
        return super().__new__(cls, summand, *limits)

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        """The symbols that are not summed over."""
        bound = {index for index, *_ in self.args[1]}
        return {x for x in super().free_symbols if not x.atoms(sympy.Dummy) & bound}

    def _eval_derivative(self, symbol: sympy.Basic) -> sympy.Expr:
        return self.func(self.args[0].diff(symbol), *self.args[1:])

    def doit(self, **hints: Any) -> sympy.Expr:
        """Write the sum out, if its sizes and free indices are numbers."""
        summand, bound, free = self.args
        if not all(x.is_Integer for x in [*(size for _, size, _ in bound), *(x[0] for x in free)]):
            return self
        terms = []
        for values in itertools.product(*(range(size) for _, size, _ in bound)):
            places = [*zip(values, (side for *_, side in bound), strict=True)]
            places += [(int(index), side) for index, _, side in free]
            if len(set(places)) == len(places):
                rule = {x[0]: sympy.Integer(n) for x, n in zip(bound, values, strict=True)}
                terms.append(summand.xreplace(rule))
        total = sympy.Add(*terms)
        couplings = (x for x in total.atoms(sympy.Indexed) if x.base.name == "J")
        upper = {x: x.base[tuple(sorted(x.indices))] for x in couplings}
        return total.xreplace(upper).doit(**hints)

    def _sympystr(self, printer: Any) -> str:
        indices = ", ".join(printer._print(index) for index, *_ in self.args[1])
        return f"DistinctSum({printer._print(self.args[0])}, ({indices}))"

    def _latex(self, printer: Any) -> str:
        indices = ",".join(printer._print(index) for index, *_ in self.args[1])
        return rf"\left({{\sum_{{{indices}}}}}' {printer.parenthesize(self.args[0], 45)}\right)"


@cache
def _index(name: str, free: bool) -> sympy.Symbol:
    return sympy.Symbol(name) if free else sympy.Dummy(name, integer=True)


def sum_to_sympy(term: IndexSum) -> sympy.Expr:
    """Convert a sum over indices. Its free indices are plain symbols, such as ``i``."""
    indices = [_index(name, n < term.free) for n, name in enumerate(term.indices)]
    summand = _summand(term, indexed_symbol, indices)
    sizes = [M if term.bipartite and side == 0 else N for side in term.sides]
    limits = list(zip(indices, sizes, term.sides, strict=True))
    bound, free = limits[term.free :], limits[: term.free]
    number, summand = summand.as_coeff_Mul()
    if term.distinct and bound:
        return number * DistinctSum(summand, bound, free)
    ranges = [(index, 0, size - 1) for index, size, _ in bound]
    return number * (sympy.Sum(summand, *ranges) if bound else summand)


def _summand(term: IndexSum, symbols: Symbols, sites: Sequence[Any]) -> sympy.Expr:
    pairs = [(sites[i], sites[j]) for i, j in term.edges]
    if symbols is plain_symbol:
        pairs = [(min(pair), max(pair)) for pair in pairs]
    couplings = (symbols("F" if term.bipartite else "J", pair) for pair in pairs)
    return sympy.Mul(product_to_sympy(term.weight, symbols, sites), *couplings)


def site_entropy(family: Spins, symbols: Symbols, site: Any) -> sympy.Expr:
    """Return one site's Φ_0; for a generic prior, the undetermined function ``phi_0``."""
    closed = entropy(family)
    if closed is None:
        return sympy.Function("phi_0")(*(symbols(name, site) for name in "mv"[: family.fixed]))
    plain, *parts = (
        laurent_to_sympy(x, symbols, [site]) for x in (closed.plain, *sum(closed.logs, ()))
    )
    return plain + sum(c * sympy.log(x) for c, x in zip(parts[::2], parts[1::2], strict=True))


def expansion_to_sympy(
    phi: Expansion, sites: int | Sequence[int] | None, with_entropy: bool, distinct: bool
) -> sympy.Expr:
    """See :meth:`Expansion.to_sympy`."""
    if sites is not None:
        return _explicit(phi, sites, with_entropy)
    bipartite = phi.kind == "bipartite"
    orders = map(term_sums, phi.orders()) if distinct else unrestricted_sums(phi)
    parts = [beta ** len(term.edges) * sum_to_sympy(term) for sums in orders for term in sums]
    for side, family in enumerate(phi.families if with_entropy else ()):
        index = _index(index_names((side,), bipartite)[0], False)
        size = M if bipartite and side == 0 else N
        parts.append(
            DistinctSum(site_entropy(family, indexed_symbol, index), [(index, size, side)])
        )
    return sympy.Add(*parts)


def free_index(side: int, bipartite: bool) -> sympy.Symbol:
    """Return the index that an equation holds for: ``i``, or ``mu`` on a row."""
    return _index(index_names((side,), bipartite)[0], True)


def moment_equations(families: Sequence[Spins]) -> list[sympy.Eq]:
    """Return the equations that give each site's moments from its tilt."""
    result = []
    for side, family in enumerate(families):
        a, b, *moments = (indexed_symbol(x, free_index(side, len(families) == 2)) for x in "abmv")
        for n, moment in enumerate(moments[: family.fixed], 1):
            tilted = sympy.Function(f"f_{n}")(a * (family.fixed - 1), b)
            result.append(sympy.Eq(moment, sympy.tanh(b) if family.name == "ising" else tilted))
    return result


def equations_to_sympy(equations: Equations) -> list[sympy.Eq]:
    """See :meth:`Equations.to_sympy`."""
    families = equations.phi.families
    result = moment_equations(families)
    for name, side, sums in equations.fields:
        left, h, a, m = (
            indexed_symbol(x, free_index(side, len(families) == 2)) for x in (name, *"ham")
        )
        outside = h + a * m * (families[side].fixed - 1) if name == "b" else 0
        right = sympy.Add(outside, *(beta ** len(x.edges) * sum_to_sympy(x) for x in sums))
        result.append(sympy.Eq(left, right, evaluate=False))
    return result


def _explicit(phi: Expansion, sites: int | Sequence[int], with_entropy: bool) -> sympy.Expr:
    sizes = [whole_number(n, "sites") for n in (sites if isinstance(sites, Sequence) else [sites])]
    if len(sizes) != len(phi.families):
        wanted = "a pair (rows, columns)" if phi.kind == "bipartite" else "one number"
        raise InputError(f"sites must be {wanted} for a {phi.kind} expansion, not {sites!r}")
    layers = [range(sum(sizes[:side]), sum(sizes[: side + 1])) for side in range(len(sizes))]
    fitting = [terms[terms.rows.edges.max(axis=(1, 2)) < sum(sizes)] for terms in phi.orders()]
    count = sum(sizes) + sum(
        math.prod(math.perm(n, t.diagram.sides.count(side)) for side, n in enumerate(sizes))
        // t.diagram.automorphisms
        for terms in fitting
        for t in terms
    )
    if count > MAX_EXPLICIT_TERMS:
        raise InputError(
            f"the polynomial for {sites} sites has {count:,} terms, and the limit is "
            f"{MAX_EXPLICIT_TERMS:,}; use fewer sites, or coefficients() for numbers"
        )
    parts = [
        site_entropy(family, plain_symbol, site)
        for family, layer in zip(phi.families, layers, strict=True)
        for site in (layer if with_entropy else ())
    ]
    for term in itertools.chain(*fitting):
        diagram = term.diagram
        whole = IndexSum(term.product, diagram.edges, diagram.sides, phi.kind == "bipartite")
        images = {}
        choices = (itertools.permutations(x, diagram.sides.count(n)) for n, x in enumerate(layers))
        for chosen in itertools.product(*choices):
            queues = [iter(x) for x in chosen]
            image = [next(queues[side]) for side in diagram.sides]
            images[tuple(sorted(tuple(sorted((image[i], image[j]))) for i, j in diagram.edges))] = (
                image
            )
        parts += [beta**diagram.order * _summand(whole, plain_symbol, x) for x in images.values()]
    return sympy.Add(*parts)
