"""The text, CSV, JSON or plot that a prediction becomes."""

from __future__ import annotations

import csv
import io
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plefka_sym.cli import options
from plefka_sym.cli.plots import PLOTS, plotting
from plefka_sym.cli.reports import json_line, table_lines
from plefka_sym.errors import InputError


@dataclass
class Prediction:
    """Named ``columns``, of which the first is the abscissa, under a line about the ``model``."""

    model: str
    columns: Mapping[str, Sequence[Any]]
    draw: Callable[[Any], Any]
    """Plots the columns on some axes."""
    thresholds: Mapping[str, float | None] = field(default_factory=dict)

    def write(self, as_json: bool, output: Path | None, status: int = 0) -> int:
        """Write as was asked, or as the file's name implies, and return the exit status."""
        form = output_format(as_json, output)
        if output is not None and form in PLOTS:
            self._plot(output)
            return status
        writer = {"text": self._text, "csv": self._csv, "json": self._json}[form]
        return options.conclude(writer(), status, output)

    @property
    def _rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    def _text(self) -> list[str]:
        cells = ([_cell(value) for value in row] for row in self._rows)
        table = table_lines(list(self.columns), cells) if self.columns else []
        return [self.model, *table, *(f"{k}: {_cell(x)}" for k, x in self.thresholds.items())]

    def _csv(self) -> list[str]:
        """Thresholds are columns too, so that the file stays one table."""
        rows = [(*row, *self.thresholds.values()) for row in self._rows or [()]]
        csv.writer(text := io.StringIO()).writerows([(*self.columns, *self.thresholds), *rows])
        return text.getvalue().splitlines()

    def _json(self) -> list[str]:
        rows = [dict(zip(self.columns, row, strict=True)) for row in self._rows]
        return [json_line(model=self.model, rows=rows, thresholds=dict(self.thresholds))]

    def _plot(self, output: Path) -> None:
        if len(self._rows) < 2:
            raise InputError("a plot needs a sweep; give one option a range such as 0.5:2:31")
        with plotting(output, dpi=150) as figure:
            self.draw(ax := figure.subplots())
            ax.set_title(textwrap.fill(self.model, 85), fontsize="small", parse_math=False)


def output_format(as_json: bool, output: Path | None) -> str:
    """Return the format to write. A suffix that would mislead is refused."""
    suffix = output.suffix.lower()[1:] if output else ""
    allowed = ("json",) if as_json else ("csv", "json", *PLOTS)
    if suffix not in ("", "txt", *allowed):
        names = ", ".join(f".{name}" for name in allowed)
        raise InputError(
            f"cannot write a .{suffix} file{' of JSON' * as_json}; use {names} or .txt"
        )
    return "json" if as_json else suffix if suffix in allowed else "text"


def curves(table: Mapping[str, Any], names: str, **style: Any) -> Callable[[Any], Any]:
    """Return what draws the named columns against the first."""

    def draw(ax: Any) -> Any:
        from plefka_sym.render.curves import plot_sweep

        x = next(iter(table))
        drawn = {name: table[name] for name in names.split() if name != x}
        labels: dict[str, Any] = {"xlabel": _spelt(x), "ylabel": ", ".join(map(_spelt, drawn))}
        return plot_sweep(table[x], drawn, ax=ax, **(labels | style))

    return draw


def _spelt(name: str) -> str:
    """Write a column's name for an axis: ``law.alpha`` becomes "law α"."""
    from plefka_sym.render.drawing import letter

    return " ".join(map(letter, name.replace(".", "_").split("_")))


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    return "none" if value is None else str(value)
