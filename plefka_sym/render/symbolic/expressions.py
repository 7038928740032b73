"""Weights and terms as SymPy expressions."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, cmp_to_key, lru_cache
from typing import Any

import sympy

from plefka_sym.render.symbolic.distinct_sum import DistinctSum
from plefka_sym.series.indices import (
    component_name,
    index_names,
    indexed,
    is_row_index,
    site_names,
)
from plefka_sym.series.terms import Term
from plefka_sym.sites.factoring import Abbreviation, Product
from plefka_sym.sites.laurent import Laurent, Variable
from plefka_sym.sites.site import Site
from plefka_sym.sites.tables import Table
from plefka_sym.sites.tensors import Delta, Slope, Tensor

Symbols = Callable[[str, Any], sympy.Expr]
"""Makes the symbol with a name at a site."""

beta, N, M = sympy.symbols("beta N M")
_IN_ORDER = cmp_to_key(lru_cache(maxsize=1 << 16)(sympy.Basic.compare))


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
    if isinstance(name, Tensor):
        return _tensor(name, site) ** power
    if name == "pi_e":
        return (sympy.pi * sympy.E) ** power
    if isinstance(name, Abbreviation):
        return laurent_to_sympy(name.meaning, symbols, [site]) ** power
    return symbols(name, site) ** power


def component(number: int) -> sympy.Symbol:
    """Return the index of a component."""
    return sympy.Symbol(component_name(number), integer=True)


def summed(value: sympy.Expr, components: Iterable[int], dimension: str) -> sympy.Expr:
    """Sum over some components, if there are any."""
    ranges = [(component(n), 0, sympy.Symbol(dimension) - 1) for n in components]
    return sympy.Sum(value, *ranges) if ranges else value


def _tensor(name: Tensor, site: Any) -> sympy.Expr:
    """Return ``C[i, a, b]`` and the like. The tensors of Potts spins are written out in ``p``."""
    legs, letter = [*map(component, name.legs)], name.letter
    if factors := name.written_out():
        return sympy.Mul(*(laurent_to_sympy(x, indexed_symbol, [site]) for x in factors))
    if isinstance(name, Delta):
        return sympy.KroneckerDelta(*legs)
    if isinstance(name, Slope):
        top, bottom = (_tensor(x, site) for x in name.parts)
        return sympy.IndexedBase(f"d{top.base}_d{bottom.base}")[*top.indices, *bottom.indices[1:]]
    suffix = {"K": "_" + "_".join(map(str, name.sizes)), "kappa": str(len(legs))}.get(letter, "")
    return sympy.IndexedBase(letter + suffix)[site, *legs]


def laurent_to_sympy(
    polynomial: Laurent,
    symbols: Symbols = plain_symbol,
    sites: Sequence[Any] | Mapping[int, Any] | None = None,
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
    factors = _factors(product, symbols, sites)
    number, rest = sympy.Rational(product.coefficient), sympy.Mul(*factors)
    # SymPy would multiply a number into a lone sum.
    return sympy.Mul(number, rest, evaluate=not rest.is_Add or number == 1)


def _factors(product: Product, symbols: Symbols, sites: Sequence[Any] | None) -> list[sympy.Expr]:
    def at(site: int) -> Any:
        return site if sites is None else sites[site]

    powers = [_power(symbols, name, at(u), n) for (u, name), n in product.powers]
    sums = [_sum(f, n, symbols, tuple([at(u) for u, _ in f.variables])) for f, n in product.sums]
    return powers + sums


@lru_cache(maxsize=1 << 12)
def _sum(f: Table, power: int, symbols: Symbols, images: tuple[Any, ...]) -> sympy.Expr:
    """Convert a power of a sum, given each variable's site. The same few recur in many terms."""
    sites = dict(zip((u for u, _ in f.variables), images, strict=True))
    return laurent_to_sympy(f.laurent(), symbols, sites) ** power


@cache
def _index(name: str, free: bool) -> sympy.Symbol:
    return sympy.Symbol(name) if free else sympy.Dummy(name, integer=True)


def order_factor(term: Term) -> sympy.Expr:
    """Return a term's power of β. The entropy has none."""
    return sympy.S.One if term.theory.is_inverse else beta ** len(term.edges)


def term_to_sympy(term: Term, *, distinct: bool) -> sympy.Expr:
    """Convert a sum over indices, with its power of β. A root's index is a plain symbol."""
    theory = term.theory
    names = site_names(theory, term.sides)
    indices = [_index(name, n < term.roots) for n, name in enumerate(names)]
    sizes = [size_of(side, theory.is_bipartite) for side in term.sides]
    limits = list(zip(indices, sizes, term.sides, strict=True))
    bound, free = limits[term.roots :], limits[: term.roots]
    coefficient, factors = _summand(term, indexed_symbol, indices)
    number, rest = coefficient * order_factor(term), _multiplied(factors)
    if distinct and bound:
        return number * DistinctSum(rest, bound, free)
    rest = summed(rest, indexed(term).summed, theory.dimension)
    return number * (sympy.Sum(rest, *((x, 0, n - 1) for x, n, _ in bound)) if bound else rest)


def _multiplied(factors: list[sympy.Expr]) -> sympy.Expr:
    """Return SymPy's own product. If nothing can combine, that is the factors in its order."""
    bases = {x.base if x.is_Pow else x for x in factors}
    if len(bases) < len(factors) or not all(x.is_Indexed or x.is_Add for x in bases):
        return sympy.Mul(*factors)
    return sympy.Mul(*sorted(factors, key=_IN_ORDER), evaluate=False)


def summand(term: Term, symbols: Symbols, sites: Sequence[Any]) -> sympy.Expr:
    """Return the weight times the couplings, over the symmetry, with vertex u at ``sites[u]``."""
    number, factors = _summand(term, symbols, sites)
    return sympy.Mul(number, *factors)


def _summand(
    term: Term, symbols: Symbols, sites: Sequence[Any]
) -> tuple[sympy.Expr, list[sympy.Expr]]:
    components, product, _ = indexed(term)
    factors = _factors(product, symbols, sites)
    for (edge, upper), n in Counter(zip(term.edges, components, strict=True)).items():
        joined = [sites[u] for u in edge]
        ordered = sorted(joined) if symbols is plain_symbol else joined
        factors.append(_power(symbols, term.theory.edge, (*ordered, *map(component, upper)), n))
    return sympy.Rational(Fraction(product.coefficient, term.symmetry)), factors


def site_entropy(family: Site, symbols: Symbols, site: Any) -> sympy.Expr:
    """Return one site's Φ_0; without a closed form, the undetermined function ``phi_0``."""
    if (closed := family.entropy()) is None:
        moments = [symbols(name, site) for name in "mv"[: family.fixed] if not family.dimension]
        return sympy.Function("phi_0")(*moments or [site])
    parts = [closed.plain, *itertools.chain(*closed.logs)]
    plain, *rest = (laurent_to_sympy(x, symbols, [site]) for x in parts)
    total = plain + sum(c * sympy.log(x) for c, x in zip(rest[::2], rest[1::2], strict=True))
    legs = {n for f in parts for _, x in f.variables if isinstance(x, Tensor) for n in x.legs}
    return summed(total, sorted(legs), family.dimension)


def total_entropy(families: Sequence[Site], *, distinct: bool) -> sympy.Expr:
    """Return Φ_0, as a sum over the sites of each side, of the kind that the other sums are."""
    parts = []
    for side, family in enumerate(families):
        index = bound_index(side, len(families) == 2)
        own, size = site_entropy(family, indexed_symbol, index), size_of(side, len(families) == 2)
        if distinct:
            parts.append(DistinctSum(own, [(index, size, side)]))
        else:
            parts.append(sympy.Sum(own, (index, 0, size - 1)))
    return sympy.Add(*parts)


def size_of(side: int, bipartite: bool) -> sympy.Symbol:
    """Return the number of a side's sites: ``N``, or ``M`` for rows."""
    return M if bipartite and side == 0 else N


def free_index(side: int, bipartite: bool) -> sympy.Symbol:
    """Return the index that an equation holds for: ``i``, or ``mu`` on a row."""
    return _index(index_names((side,), bipartite)[0], True)


def bound_index(side: int, bipartite: bool, number: int = 0) -> sympy.Symbol:
    """Return one of a side's summation indices."""
    return _index(index_names((side,) * (number + 1), bipartite)[-1], False)
