"""Ranges in options, and the table, CSV, JSON or plot that a sweep becomes."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plefka_sym.cli import options
from plefka_sym.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_POINTS = 10_000
"""Of a range, so that a mistyped count is refused before the work."""
PLOTS = ("png", "svg", "pdf")
_NUMBER = r"[-+]?[\d.][\d./eE+-]*"
_RANGE = re.compile(rf"(?:(\w+)=|(?<![\w.-]))({_NUMBER}):({_NUMBER}):([^:,]*)(:log)?(?=,|$)")


def number(text: str, option: str) -> float:
    """Read the value of an option."""
    from fractions import Fraction

    try:
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ZeroDivisionError):
        raise InputError(
            f"{option} must be a number, or a range START:STOP:COUNT such as 0.5:2:31, not {text!r}"
        ) from None


class Sweep:
    """The texts of some options, of which at most one holds a range ``START:STOP:COUNT[:log]``.

    Iterating gives the texts with each value in place of the range.

    Attributes
    ----------
    option, name : str or None
        The option that holds the range; and the parameter, which may lie within it.
    values : list of float
    """

    def __init__(self, **texts: str | None) -> None:
        import numpy as np

        self._texts = {key: text for key, text in texts.items() if text is not None}
        found = [(key, x) for key, text in self._texts.items() for x in _RANGE.finditer(text)]
        self.option: str | None = None
        self.name: str | None = None
        self.values: list[float] = []
        if len(found) > 1:
            raise InputError(
                f"sweep one range at a time, not {found[0][1][0]} and {found[1][1][0]}"
            )
        for self.option, self._match in found:
            key, first, last, count, log = self._match.groups()
            self.name = f"{self.option}.{key}" if key else self.option
            ends = number(first, self.name), number(last, self.name)
            if not count.isdecimal() or not 2 <= float(count) <= MAX_POINTS:
                raise InputError(
                    f"a range is START:STOP:COUNT, with 2 to {MAX_POINTS} points, not {count!r}"
                )
            if not all(map(math.isfinite, ends)) or (log and min(ends) <= 0):
                raise InputError(f"{self._match[0]} needs {'positive' if log else 'finite'} ends")
            spaced = (np.geomspace if log else np.linspace)(ends[0], ends[1], int(count))
            self.values = [float(f"{value:.14g}") for value in spaced]

    def __iter__(self) -> Iterator[dict[str, str]]:
        if self.option is None:
            yield self._texts
            return
        text = self._texts[self.option]
        before, after = text[: self._match.start(2)], text[self._match.end() :]
        for value in self.values:
            yield {**self._texts, self.option: f"{before}{value!r}{after}"}

    def columns(self, results: Sequence[Any], names: str) -> dict[str, list[Any]]:
        """Return the swept values, then the named fields of the results.

        There is a result for each point, or one with arrays that cover them all.
        """
        import numpy as np

        table = {self.name: self.values} if self.name else {}
        for name in names.split():
            column = np.hstack([getattr(result, name) for result in results])
            table[name] = np.broadcast_to(column, len(self.values) or 1).tolist()
        return table


@dataclass
class Prediction:
    """Named ``columns``, of which the first is the abscissa, under a line about the ``model``."""

    model: str
    columns: Mapping[str, Sequence[Any]]
    draw: Callable[[Any], Any] | None = None
    thresholds: Mapping[str, float | None] = field(default_factory=dict)

    def write(self, as_json: bool, output: Path | None) -> None:
        """Write in the format that was asked for, or that the file's name implies."""
        form = output_format(as_json, output)
        if output is not None and form in PLOTS:
            self._plot(output)
        else:
            writer = {"text": self._text, "csv": self._csv, "json": self._json}[form]
            options.emit(writer(), output)

    @property
    def _rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    def _text(self) -> list[str]:
        cells = ([_cell(value) for value in row] for row in self._rows)
        table = options.table_lines(list(self.columns), cells) if self.columns else []
        return [self.model, *table, *(f"{k}: {_cell(x)}" for k, x in self.thresholds.items())]

    def _csv(self) -> list[str]:
        """Thresholds are columns too, so that the file stays one table."""
        rows = [(*row, *self.thresholds.values()) for row in self._rows or [()]]
        lines = [(*self.columns, *self.thresholds), *rows]
        return [",".join("" if x is None else str(x) for x in line) for line in lines]

    def _json(self) -> list[str]:
        from plefka_sym.files.portable import portable

        rows = [dict(zip(self.columns, row, strict=True)) for row in self._rows]
        document = {"model": self.model, "rows": rows, "thresholds": dict(self.thresholds)}
        return [json.dumps(portable({"version": 1, **document}), allow_nan=False)]

    def _plot(self, output: Path) -> None:
        import textwrap

        from matplotlib.figure import Figure

        if self.draw is None or len(self._rows) < 2:
            raise InputError("a plot needs a sweep; give one option a range such as 0.5:2:31")
        figure = Figure(layout="constrained", dpi=150)
        ax = figure.subplots()
        self.draw(ax)
        ax.set_title(textwrap.fill(self.model, 85), fontsize="small", parse_math=False)
        save_plot(figure, output)


def save_plot(figure: Figure, path: Path, dpi: float | None = None) -> None:
    """Write a figure in the format that the name implies, whole or not at all."""
    from plefka_sym.files.atomic import atomic_write

    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:], dpi=dpi)


def output_format(as_json: bool, output: Path | None) -> str:
    """Return the format to write. A suffix that would mislead is refused."""
    suffix = output.suffix.lower()[1:] if output else ""
    allowed = ("json",) if as_json else ("csv", "json", *PLOTS)
    if suffix not in ("", "txt", *allowed):
        names = ", ".join(f".{name}" for name in allowed)
        raise InputError(
            f"cannot write a .{suffix} file{' of JSON' * as_json}; use {names} or .txt"
        )
    return options.chosen_format("json" if as_json else None, output, *allowed)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    return "none" if value is None else str(value)
