"""The notations of LaTeX: for an article, for a column of some width, and for a notebook."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from numbers import Real

from plefka_sym.errors import InputError
from plefka_sym.render.text.notation import Line, Notation, Pieces
from plefka_sym.series.indices import component_name
from plefka_sym.sites.laurent import Rational

WIDTHS, _ARTICLE_WIDTH = (200, 5000), 345
_GREEK = re.compile(
    r"\b(alpha|beta|delta|epsilon|eta|kappa|lambda|mu|nu|omega|phi|Gamma|Phi|rho|sigma|tau|xi|zeta)(?![a-z])"
)


class Latex(Notation):
    """LaTeX for a document that loads amsmath; lines fit the text width of an article."""

    columns = 62
    opening, closing = r"\bigl(", r"\bigr)"
    angles = r"\langle ", r" \rangle"
    dots = r"\dots"
    begin, end = r"\begin{align*}", r"\end{align*}"
    small = r"\scriptsize "
    rows_at_once = 200  # TeX holds a whole environment in memory.

    def name(self, name: str) -> str:
        if name in ("log", "exp", "tanh", "extr", "artanh", "sym", "Tr", "total", "det"):
            return rf"\operatorname{{{name}}}"
        return _GREEK.sub(r"\\\1 ", name).replace(" ,", ",").strip()

    def symbol(self, name: str, *indices: str) -> str:
        if name == "pi_e":
            return r"\pi e"
        stem = name.rstrip("0123456789")
        spelt = " ".join(map(self.index, indices))
        return f"{self.name(stem)}_{{{name[len(stem) :] + ',' if stem != name else ''}{spelt}}}"

    def index(self, name: str) -> str:
        """Spell an index, with any number at its end as a subscript."""
        return re.sub(r"\s*(\d+)$", r"_{\1}", self.name(name)) if name[0].isalpha() else name

    def power(self, base: str, exponent: int) -> str:
        return base if exponent == 1 else f"{base}^{{{exponent}}}"

    def components(self, symbol: str, *classes: Sequence[int]) -> str:
        names = ([self.index(component_name(n)) for n in group] for group in classes)
        upper = "|".join(map(" ".join, names))
        return f"{symbol}^{{{upper}}}" if upper else symbol

    def quotient(self, top: str, bottom: str) -> str:
        return rf"\frac{{\partial {top}}}{{\partial {bottom}}}"

    def number(self, value: Rational) -> str:
        top, bottom = value.numerator, value.denominator
        return str(top) if bottom == 1 else rf"\frac{{{top}}}{{{bottom}}}"

    def summation(self, indices: Sequence[str], distinct: bool, free: Sequence[str] = ()) -> str:
        lists = (",".join(map(self.index, some)) for some in (indices, free) if some)
        below = r" \ne ".join(lists)
        sign = r"\mathop{{\sum}'}" if distinct else r"\sum"
        return f"{sign}_{{{below}}}"

    def derivative(self, order: int) -> str:
        top, bottom = self.power(r"\partial", order), self.power(r"\beta", order)
        return rf"\frac{{{top} \Phi}}{{\partial {bottom}}}"

    @staticmethod
    @lru_cache(maxsize=1 << 14)
    def width(piece: str) -> float:  # type: ignore[override]
        plain = re.sub(r"\\(bigl|bigr|mathop|operatorname|frac)", "", piece).replace(r"\sum", "XX")
        plain = re.sub(r"\\[a-zA-Z]+", "X", plain)
        own_number = r"_\{(\d)\}(?=[^{}]*(?:_\{\d\}[^{}]*)*\})"  # As in the index i_{1}.
        plain = re.sub(own_number, r"\1", plain)
        scripts = re.findall(r"_\{([^}]*)\}(?:\^\{([^}]*)\})?|\^\{([^}]*)\}", plain)
        small = sum(max(len(x.replace(" ", "")) for x in script) for script in scripts)
        large = re.sub(r"[_^]\{[^}]*\}|[{} ]", "", plain)
        return 1.15 * len(large) + 0.8 * small + 1.3 * sum(map(large.count, "+-")) - 0.8

    def _inline(self, formula: str) -> str:
        return f"${formula}$"

    def _wrapped(self, text: str) -> list[str]:
        return textwrap.wrap(text, 100, break_long_words=False)

    def equation(self, left: str, lines: Iterable[Line]) -> Iterator[str]:
        return self._aligned(self._equation_rows(f"{left} ={{}}", lines))

    def table(self, rows: Sequence[tuple[str, Pieces]]) -> Iterator[str]:
        widest = max((label for label, _ in rows), key=self.width)
        return self._aligned(
            row
            for label, pieces in rows
            for row in self._equation_rows(rf"{label} :\quad", [(pieces, "")], widest)
        )

    def _equation_rows(self, left: str, lines: Iterable[Line], widest: str = "") -> Iterator[str]:
        margin = self.width(widest or left) + 4
        for is_first, rows, note in self._rows(lines, margin):
            if note:
                remark = rf"\quad \text{{{self.small}[{note}]}}"
                fits = margin + self.width(rows[-1]) + 0.7 * len(note) + 8 < self.columns
                rows = [*rows[:-1], f"{rows[-1]} {remark}"] if fits else [*rows, remark]
            yield f"{left if is_first else ''} & {rows[0]}"
            yield from (rf" & \qquad {row}" for row in rows[1:])

    def _aligned(self, rows: Iterator[str]) -> Iterator[str]:
        while some := list(itertools.islice(rows, self.rows_at_once)):
            yield self.begin
            yield " \\\\\n".join(some)
            yield self.end


class Column(Latex):
    """LaTeX for a column of some width in points, beside 10 pt text."""

    def __init__(self, points: float) -> None:
        self.columns = int(Latex.columns * points / _ARTICLE_WIDTH) - 1

    def _wrapped(self, text: str) -> list[str]:
        # TeX may find no way to justify lines that are short and hold formulas.
        return [r"{\raggedright", *super()._wrapped(text), r"\par}"]


@cache
def _column(points: float) -> Column:
    return Column(points)


def latex(width: float | None) -> Latex:
    """Return the notation for a column of this width in points, or else for an article."""
    if width is None:
        return LATEX
    if not isinstance(width, Real) or not WIDTHS[0] <= float(width) <= WIDTHS[1]:
        raise InputError(f"the width must be from {WIDTHS[0]} to {WIDTHS[1]} points, not {width!r}")
    return _column(float(width))


class Notebook(Latex):
    """LaTeX as MathJax and KaTeX show it."""

    columns = 90
    begin, end = r"$$\begin{aligned}", r"\end{aligned}$$"
    small = ""


LATEX, NOTEBOOK = Latex(), Notebook()


def latex_document(
    lines: Iterable[str], packages: str = "amsmath", width: float | None = None
) -> Iterator[str]:
    """Wrap lines of LaTeX in a document that compiles as it is."""
    yield r"\documentclass{article}"
    yield rf"\usepackage{{{packages}}}"
    if width:
        yield rf"\setlength{{\textwidth}}{{{width:g}pt}}"
    yield r"\allowdisplaybreaks"
    yield r"\begin{document}"
    yield from lines
    yield r"\end{document}"
