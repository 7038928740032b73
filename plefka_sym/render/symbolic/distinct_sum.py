"""A SymPy sum over pairwise distinct indices."""

from __future__ import annotations

import itertools
import math
from typing import Any

import sympy

from plefka_sym.errors import InputError

MAX_WRITTEN_TERMS = 200_000


class DistinctSum(sympy.Expr):  # type: ignore[misc]
    """A sum over indices that are pairwise distinct on each side.

    ``DistinctSum(f, [(i, N, 0), (j, N, 0)], [(k, N, 0)])`` sums f over i ≠ j from 0 to N − 1, both
    unequal to the free index k. The last number is the side: a row never excludes a column.
    ``J`` and ``c`` are symmetric. ``doit()`` writes the sum out once the sizes are numbers;
    substitutions for single entries, such as ``m[0]``, wait in a fourth argument until then.
    """

    is_commutative = True

    def __new__(cls, summand: Any, bound: Any, free: Any = (), entries: Any = ()) -> Any:
        if summand == 0:
            return sympy.S.Zero
        lists = (_tuples(tuple(map(tuple, x))) for x in (bound, free, entries))
        return super().__new__(cls, summand, *lists)

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        """The symbols that are not summed over."""
        bound = {index for index, *_ in self.args[1]}
        return {x for x in super().free_symbols if not x.atoms(sympy.Dummy) & bound}

    def _eval_subs(self, old: sympy.Basic, new: sympy.Basic) -> sympy.Expr | None:
        summand, bound, free, entries = self.args
        if isinstance(old, sympy.Indexed) and not old.atoms(sympy.Dummy) and summand.has(old.base):
            return self.func(summand.subs(old, new), bound, free, [*entries, (_ordered(old), new)])
        if isinstance(old, sympy.IndexedBase) and not isinstance(new, sympy.IndexedBase):
            if entries.has(old):
                raise InputError(f"substitute for all of {old}, or for its entries, but not both")
            table = (
                sympy.Array(new) if isinstance(new, sympy.MatrixBase | sympy.NDimArray) else None
            )
            found = (x for x in summand.atoms(sympy.Indexed) if x.base == old)
            rule = {x: new if table is None else sympy.Indexed(table, *x.indices) for x in found}
            return self.func(summand.xreplace(rule), bound, free, entries)
        return None

    def _eval_derivative(self, symbol: sympy.Basic) -> sympy.Expr | None:
        summand, bound, free, entries = self.args
        if entries.free_symbols & symbol.free_symbols:
            return None
        twins = {symbol}
        if _is_coupling(symbol):
            twins = {symbol.base[x] for x in itertools.permutations(symbol.indices)}
        return self.func(sympy.Add(*map(summand.diff, twins)), bound, free, entries)

    def doit(self, **hints: Any) -> sympy.Expr:
        """Write the sum out, if its sizes and free indices are numbers."""
        summand, bound, free, entries = self.args
        sizes = [size for _, size, _ in bound]
        if not all(x.is_Integer for x in [*sizes, *(index for index, *_ in free)]):
            return self
        if math.prod(sizes) > 10 * MAX_WRITTEN_TERMS:
            raise InputError(
                f"this sum has {int(math.prod(sizes)):,} terms; use coefficients() for numbers"
            )
        terms, factors = [], list(summand.atoms(sympy.Indexed, sympy.KroneckerDelta))
        for values in itertools.product(*map(range, sizes)):
            places = [*zip(values, (side for *_, side in bound), strict=True)]
            places += [(int(index), side) for index, _, side in free]
            if len(set(places)) == len(places):
                rule = {x[0]: sympy.Integer(n) for x, n in zip(bound, values, strict=True)}
                terms.append(
                    summand.xreplace(rule | {x: _ordered(x.xreplace(rule)) for x in factors})
                )
        total = sympy.Add(*terms)
        for old, new in entries:
            total = total.xreplace({old: new})
        return total

    def _sympystr(self, printer: Any) -> str:
        summand, *lists = self.args
        while not lists[-1]:
            lists.pop()
        listed = (f"[{', '.join(map(printer._print, x))}]" for x in lists)
        return f"DistinctSum({', '.join([printer._print(summand), *listed])})"

    def _pythoncode(self, printer: Any) -> str:
        """Write nested loops, for ``lambdify``."""
        summand, bound, free, entries = self.args
        if entries:
            raise InputError("this sum has substitutions that wait for `doit`; call that first")
        loops, earlier = [], [(printer._print(index), side) for index, _, side in free]
        for index, size, side in bound:
            name = printer._print(index)
            loops.append(f"for {name} in range({printer._print(size)})")
            loops += [f"if {name} != {other}" for other, its in earlier if its == side]
            earlier.append((name, side))
        return f"(builtins.sum({printer._print(summand)} {' '.join(loops)}))"

    _numpycode = _mpmathcode = _lambdacode = _jaxcode = _pythoncode

    def _latex(self, printer: Any) -> str:
        bound, free = self.args[1:3]
        groups = []
        for side in dict.fromkeys(side for *_, side in bound):
            lists = (
                ",".join(printer._print(index) for index, _, its in some if its == side)
                for some in (bound, free)
            )
            groups.append(r" \ne ".join(filter(None, lists)))
        indices = "; ".join(groups)
        return rf"\left({{\sum_{{{indices}}}}}' {printer.parenthesize(self.args[0], 45)}\right)"


@sympy.cacheit  # type: ignore[untyped-decorator]
def _tuples(items: tuple[tuple[Any, ...], ...]) -> sympy.Tuple:
    return sympy.Tuple(*itertools.starmap(sympy.Tuple, items))


def _is_coupling(x: sympy.Basic) -> bool:
    return isinstance(x, sympy.Indexed) and getattr(x.base, "name", "") in ("J", "c")


def _ordered(x: sympy.Basic) -> sympy.Basic:
    """Write J[1, 0] as J[0, 1]."""
    is_numbered = _is_coupling(x) and all(index.is_Integer for index in x.indices)
    return x.base[tuple(sorted(x.indices))] if is_numbered else x
