"""The report of ``verify`` as ASCII text and as HTML."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plefka_sym.identities.report import Report, Row

_HEADER = (
    "identity",
    "left",
    "",
    "right",
    "error",
    "tolerance",
    "verdict",
    "method",
    "paper",
    "note",
)


def report_lines(report: Report) -> list[str]:
    """Return the table of all rows, then the notes, and last the verdict."""
    return [*_table(report.rows), "", *report.notes, report.verdict]


def summary_lines(report: Report) -> list[str]:
    """Return the verdict, a tally for each group, and the table of the rows that failed."""
    lines = [report.verdict]
    for group, members in itertools.groupby(report.rows, lambda row: row.group):
        rows = list(members)
        lines.append(f"  {group}: {sum(row.passed for row in rows)} of {len(rows)}")
    return lines + _table(report.failures) if report.failures else lines


def report_html(report: Report) -> str:
    """Return the verdict and the notes, above a table that marks the rows that failed."""

    def line(cells: Iterable[str], tag: str, style: str = "", span: int = 1) -> str:
        opening = f'<{tag} colspan="{span}" style="text-align:left">'
        body = "".join(f"{opening}{html.escape(cell)}</{tag}>" for cell in cells)
        return f'<tr style="{style}">{body}</tr>'

    lines = [f"<div><p><strong>{html.escape(report.verdict)}</strong></p>"]
    lines += (f"<p>{html.escape(note)}</p>" for note in report.notes)
    lines += ["<table>", line(_HEADER, "th")]
    for heading, rows in _sections(report.rows):
        lines.append(line([heading], "th", "background:#8882", len(_HEADER)))
        lines += (line(_cells(x), "td", "" if x.passed else "background:#e003") for x in rows)
    return "\n".join([*lines, "</table></div>"])


def _sections(rows: Sequence[Row]) -> Iterator[tuple[str, Iterable[Row]]]:
    return itertools.groupby(rows, lambda row: ": ".join(filter(None, (row.group, row.subject))))


def _table(rows: Sequence[Row]) -> list[str]:
    columns = list(zip(*map(_cells, rows), strict=True))
    widths = [
        any(x) and max(map(len, (name, *x))) for name, x in zip(_HEADER, columns, strict=True)
    ]

    def line(cells: Sequence[str]) -> str:
        padded = (cell.ljust(width) for cell, width in zip(cells, widths, strict=True) if width)
        return f"  {'  '.join(padded)}".rstrip()

    lines = [line(_HEADER)]
    for heading, members in _sections(rows):
        lines += [heading, *(line(_cells(row)) for row in members)]
    return lines


def _cells(row: Row) -> tuple[str, ...]:
    digits = 3 if row.relation != "=" else 5 if row.method == "sampled" else 9
    return (
        row.identity,
        _number(row.left, digits),
        row.relation,
        _number(row.right, digits),
        f"{row.error:.2g}" if row.method == "sampled" else "-",
        f"{row.tolerance:.2g}",
        "pass" if row.passed else "FAIL",
        row.method,
        row.source,
        row.note,
    )


def _number(value: Any, digits: int) -> str:
    return f"{value + 0.0:.{digits}g}" if isinstance(value, float) else str(value)
