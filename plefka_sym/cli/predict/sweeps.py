"""Ranges in options, such as ``--beta 0.5:2:31``, and the points that they stand for."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from plefka_sym.cli.parsing import number
from plefka_sym.errors import InputError

MAX_POINTS = 10_000
"""Of a range, so that a mistyped count is refused before the work."""
_WANTED = "a number, or a range START:STOP:COUNT such as 0.5:2:31"
_NUMBER = r"[-+]?[\d.][\d./eE+-]*"
_RANGE = re.compile(rf"(?:(\w+)=|(?<![\w.-]))({_NUMBER}):({_NUMBER}):([^:,]*)(:log)?(?=,|$)")


class Point(dict[str, str]):
    """The text of each option that was given, with one value in place of the range."""

    def number(self, name: str) -> float:
        """Read an option as a number."""
        return number(self[name], "--" + name.replace("_", "-"), _WANTED)

    def optional(self, name: str) -> float | None:
        """Read an option as a number, if it was given."""
        return self.number(name) if name in self else None


class Sweep:
    """The texts of some options, of which at most one holds a range ``START:STOP:COUNT[:log]``.

    Iterating gives a :class:`Point` for each value, or the one point if there is no range.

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
            ends = number(first, self.name, _WANTED), number(last, self.name, _WANTED)
            if not count.isdecimal() or not 2 <= float(count) <= MAX_POINTS:
                raise InputError(
                    f"a range is START:STOP:COUNT, with 2 to {MAX_POINTS} points, not {count!r}"
                )
            if not all(map(math.isfinite, ends)) or (log and min(ends) <= 0):
                raise InputError(f"{self._match[0]} needs {'positive' if log else 'finite'} ends")
            spaced = (np.geomspace if log else np.linspace)(ends[0], ends[1], int(count))
            self.values = [float(f"{value:.14g}") for value in spaced]

    def __iter__(self) -> Iterator[Point]:
        if self.option is None:
            yield Point(self._texts)
            return
        text = self._texts[self.option]
        before, after = text[: self._match.start(2)], text[self._match.end() :]
        for value in self.values:
            yield Point({**self._texts, self.option: f"{before}{value!r}{after}"})

    def check_for_thresholds(self, *allowed: str) -> None:
        """Refuse a range that changes the model, and so would move its thresholds."""
        if self.name not in (None, *allowed):
            raise InputError(f"--thresholds goes with a range of {allowed[0]}, not of {self.name}")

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
