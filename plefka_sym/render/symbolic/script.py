"""A Python script that rebuilds a SymPy expression."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import sympy

from plefka_sym.render.symbolic.matrix_function import MatrixFunction


class _Script(sympy.printing.StrPrinter):  # type: ignore[misc]
    """Prints each distinct part once, as terms share most of theirs."""

    def __init__(self) -> None:
        super().__init__({"order": "none"})
        self._print = lru_cache(maxsize=1 << 14, typed=True)(super()._print)
        self.parenthesize = lru_cache(maxsize=1 << 14, typed=True)(super().parenthesize)

    def _print_Rational(self, number: sympy.Rational) -> str:
        return str(number) if number.q == 1 else f"Rational({number.p}, {number.q})"


def script_lines(name: str, value: sympy.Expr | list[sympy.Eq]) -> Iterator[str]:
    """Yield a Python script that gives a name to an expression, or to a list of equations."""
    whole = sympy.Tuple(*value) if isinstance(value, list) else value
    parts, printer = _parts(whole), _Script()
    bases = {x.name for x in parts if isinstance(x, sympy.IndexedBase)}
    yield "from sympy import *"
    yield ""
    yield "from plefka_sym import DistinctSum"
    if any(isinstance(x, MatrixFunction) for x in parts):
        yield f"from {MatrixFunction.__module__} import MatrixFunction"
    yield ""
    declarations = {f"{x} = IndexedBase({x!r})" for x in bases}
    for x in (x for x in parts if isinstance(x, sympy.Symbol)):
        if str(x) not in bases:
            assumption = ", integer=True" if x.is_integer else ""
            declarations.add(f"{x} = {type(x).__name__}({x.name!r}{assumption})")
    functions = (x for x in parts if isinstance(x, sympy.core.function.AppliedUndef))
    yield from sorted(declarations | {f"{x.name} = Function({x.name!r})" for x in functions})
    for x in (x for x in parts if isinstance(x, sympy.MatrixSymbol)):
        yield f"{x} = MatrixSymbol({x.name!r}, {x.rows}, {x.cols})"
    items = value if isinstance(value, list) else sympy.Add.make_args(value)
    yield f"{name} = " + ("[" if isinstance(value, list) else "Add(")
    yield from (f"    {printer.doprint(item)}," for item in items)
    yield "]" if isinstance(value, list) else ")"


def _parts(whole: sympy.Basic) -> set[sympy.Basic]:
    """Return every subexpression. Unlike ``atoms``, this visits a shared one only once."""
    found = new = {whole}
    while new := {y for x in new for y in x.args} - found:
        found |= new
    return found
