"""How results are laid out: as paragraphs, as a table, or as JSON."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_COLUMNS = 100
"""Fixed, so that the text is the same in a file and on any terminal."""


def wrapped(paragraphs: Iterable[str]) -> Iterator[str]:
    """Break paragraphs into lines, with a hanging indent."""
    for paragraph in paragraphs:
        yield from textwrap.wrap(paragraph, _COLUMNS, subsequent_indent="  ")


def table_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Lay out a table in ASCII, without ever cutting a cell short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=box.ASCII2, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=10_000, color_system=None)
    with console.capture() as captured:
        console.print(table)
    return [line.rstrip() for line in captured.get().splitlines()]


def json_line(**fields: Any) -> str:
    """Return a versioned JSON document. Fields may hold arrays and infinities."""
    from plefka_sym.files.portable import portable

    return json.dumps(portable({"version": 1, **fields}), allow_nan=False)
