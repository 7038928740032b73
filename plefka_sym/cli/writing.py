"""Writing a large expansion under a progress bar."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plefka_sym.expansion.expansion import Expansion


@contextmanager
def writing_bar(
    phi: Expansion, form: str, output: Path | None, *, shown: bool
) -> Iterator[Callable[[Iterable[str]], Iterable[str]]]:
    """Yield a function that passes an expansion's lines through, and moves a bar as they go.

    Where the lines scroll by on the screen, there is no bar.
    """
    from plefka_sym.progress import progress_bar

    if not shown or (output is None and sys.stdout.isatty()):
        yield lambda lines: lines
        return
    mark, total = landmarks(phi, form)
    with progress_bar(True, f"Writing {len(phi):,} terms", total) as advance:

        def watched(lines: Iterable[str]) -> Iterator[str]:
            for line in lines:
                yield line
                if passed := line.count(mark):
                    advance(passed)

        yield watched


def landmarks(phi: Expansion, form: str) -> tuple[str, int]:
    """Return a string that recurs steadily as a format is written, and about how often it does.

    A formula has one sum for each term. JSON has a comma for each number of a term or a weight.
    """
    from plefka_sym.files.expansions import used_weights

    if form != "json":
        return "sum", len(phi)
    table, used = phi.weights.polynomials, used_weights(phi)
    in_terms = sum(count * (2 * order + 2) for order, count in enumerate(phi.counts, 1))
    return ",", in_terms + int((table.lengths * (table.sites + 1) + 1)[used].sum())
