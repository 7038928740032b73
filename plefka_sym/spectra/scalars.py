"""Numbers of three kinds (exact, float, SymPy), and formulas that serve all of them.

A closed form is written once, against a `Maths` object: `NUMERIC` evaluates it on arrays without
cancellation near zero, and `SYMBOLIC` builds the SymPy expression.
"""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from plefka_sym.errors import InputError

Array: TypeAlias = NDArray[np.float64]
Scalar: TypeAlias = Any  # a Fraction, a float or a SymPy expression
Values: TypeAlias = Any  # a float, an array or a SymPy expression


def is_sympy(value: object) -> bool:
    """Whether ``value`` is a SymPy expression. It cannot be one unless SymPy is loaded."""
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Expr)


def has_symbols(value: Scalar) -> bool:
    """Whether ``value`` has no numeric value."""
    return is_sympy(value) and bool(value.free_symbols)


def scalar(value: Any, name: str) -> Scalar:
    """Return ``value`` as a Fraction, a finite float or a SymPy expression."""
    if is_sympy(value):
        if value.free_symbols or value.is_real:
            return value
    elif isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    elif isinstance(value, numbers.Real) and math.isfinite(value):
        return float(value)
    raise InputError(f"{name} must be a finite real number or a SymPy expression, not {value!r}")


def positive(value: Any, name: str) -> Scalar:
    """Return ``scalar(value)``, or raise if it is known not to be above zero."""
    number = scalar(value, name)
    if number.is_positive is False if is_sympy(number) else number <= 0:
        raise InputError(f"{name} must be positive, not {value}")
    return number


def scalars(values: Any, name: str) -> list[Scalar]:
    """Return a flat sequence as a list of `scalar`."""
    flat = isinstance(values, Iterable) and getattr(values, "ndim", 1) == 1
    if not flat or isinstance(values, str | Mapping):
        raise InputError(f"{name} must be a flat list of numbers, not {values!r:.60}")
    return [scalar(value, f"each of the {name}") for value in values]


def real_array(values: Any, name: str) -> Array:
    """Return ``values`` as an array of finite floats."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO" and np.isfinite(array := array.astype(float)).all():
            return array
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be finite and real, not {values!r:.60}")


def power_sums(values: Sequence[Scalar], order: int) -> list[Fraction]:
    """Return Σ λ^k for k = 1 … order with no rounding, reading each float as the rational it is."""
    exact = [Fraction(value) for value in values]
    unit = math.lcm(*(value.denominator for value in exact))
    whole = [value.numerator * (unit // value.denominator) for value in exact]
    return [Fraction(sum(value**k for value in whole), unit**k) for k in range(1, order + 1)]


class Maths:
    """The functions that closed forms use, on arrays."""

    def number(self, value: Scalar) -> Values:
        """Convert a law's parameter."""
        return float(value)

    def sqrt(self, y: Values) -> Values:
        """√y, where rounding at a spectral edge may have made y slightly negative."""
        return np.sqrt(np.maximum(y, 0.0))

    def log1p(self, y: Values) -> Values:
        """log(1 + y)."""
        return np.log1p(y)

    def log_gap(self, y: Values) -> Values:
        """y − log(1 + y)."""
        small = np.clip(y, -0.01, 0.01)
        series = small**2 * polyval(-small, 1 / np.arange(2, 10))
        return np.where(y == small, series, y - np.log1p(y))

    def log_sinhc(self, y: Values, derivative: int) -> Values:
        """log(sinh(y)/y), or its first derivative (Langevin's function), or its second."""
        small, large = np.clip(y, -1, 1), np.maximum(np.abs(y), 1)
        tail = polyval(small**2, [1 / math.factorial(k) for k in range(3, 23, 2)])
        ratio = polyval(small**2, [(k - 1) / math.factorial(k) for k in range(3, 23, 2)])
        ratio = ratio / (1 + small**2 * tail)  # Langevin's function over y
        decay = np.exp(-2 * large)
        near, far = (
            (np.log1p(small**2 * tail), large + np.log((1 - decay) / (2 * large))),
            (small * ratio, np.sign(y) * ((1 + decay) / (1 - decay) - 1 / large)),
            (1 - (small * ratio) ** 2 - 2 * ratio, large**-2 - 4 * decay / (1 - decay) ** 2),
        )[derivative]
        return np.where(y == small, near, far)


class _SymbolicMaths(Maths):
    """The same functions, on SymPy expressions."""

    @property
    def _sympy(self) -> Any:
        import sympy

        return sympy

    def number(self, value: Scalar) -> Values:
        return self._sympy.S.One * value

    def sqrt(self, y: Values) -> Values:
        return self._sympy.sqrt(y)

    def log1p(self, y: Values) -> Values:
        return self._sympy.log(1 + y)

    def log_gap(self, y: Values) -> Values:
        return y - self.log1p(y)

    def log_sinhc(self, y: Values, derivative: int) -> Values:
        if y == 0:
            return self.number(Fraction(derivative == 2, 3))
        sinh, coth = self._sympy.sinh(y), self._sympy.coth(y)
        return (self._sympy.log(sinh / y), coth - 1 / y, y**-2 - sinh**-2)[derivative]


NUMERIC = Maths()
SYMBOLIC: Maths = _SymbolicMaths()
