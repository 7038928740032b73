"""Text, cut into rows of cells. Comments, blank rows, quotes and separators end here."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from plefka_sym.errors import InputError
from plefka_sym.files.limits import check_size

# A spreadsheet's error value, such as #N/A or #DIV/0!, is a cell and no comment.
_HASH = r"#(?!N/A|[A-Z/0]+[!?])"
_COMMENT = re.compile(rf'\s*"?(?:{_HASH}|%|!|//|```)')
_TRAILING_COMMENT = re.compile(rf'\s+(?:{_HASH}|!)[^"]*$')
_COMMA_NUMBER = r"[+-]?\d+(?:,\d+)?(?:[eEdD][+-]?\d+)?"
# Fixed-width Fortran lets a minus sign touch the number before it.
_TOUCHING = re.compile(r"(?<=[\d.])-(?=\d*\.)")
_REPEAT = re.compile(r"(?<![^\t])([1-9]\d{0,4})\*([^\t*]+)")


@dataclass
class Rows:
    """The rows that hold something, each as its cells joined by tabs.

    ``lines`` has their line numbers in the file, and ``quoted`` those that start with a quote.
    """

    texts: list[str]
    lines: list[int]
    quoted: set[int] = field(default_factory=set)
    separator: str = "\t"

    def __len__(self) -> int:
        return len(self.texts)

    def after(self, count: int) -> Rows:
        """Return all but the first ``count`` rows."""
        return Rows(self.texts[count:], self.lines[count:], self.quoted, self.separator)

    def with_texts(self, texts: list[str]) -> Rows:
        """Return the same rows with other contents."""
        return Rows(texts, self.lines, self.quoted, self.separator)

    def cells(self, row: int) -> list[str]:
        """Return the cells of one row."""
        return [cell.strip() for cell in self.texts[row].split("\t")]

    def width(self, row: int) -> int:
        """Return the number of cells in one row."""
        return self.texts[row].count("\t") + 1

    def quote(self, row: int) -> str:
        """Return a row's place and beginning, for a message."""
        text = self.texts[row][:60].replace("\t", self.separator.replace("\t", " "))
        return f"line {self.lines[row]} ({text[:30] + '...' * (len(text) > 30)!r})"


def split_rows(text: str, layout: Collection[str] = ()) -> Rows:
    """Cut ``text`` into rows, finding its separator unless Excel's ``sep=`` line gives it."""
    texts: list[str] = []
    lines, separator = [], None
    commented = any(mark in text for mark in "#%!/`")
    for number, line in enumerate(text.split("\n"), 1):
        if commented:
            if _COMMENT.match(line):
                continue
            if "#" in line or "!" in line:
                line = _TRAILING_COMMENT.sub("", line)
        if not texts and (declared := re.match(r'"?sep=(.)', line, re.IGNORECASE)):
            separator = declared[1]
        elif line.strip(" \t,;|\x1a\xa0"):
            texts.append(line)
            lines.append(number)
    if not texts:
        raise InputError("it holds no numbers")
    rows = Rows(texts, lines, separator=separator or _separator(texts, layout))
    if '"' in text:
        rows.quoted = {n for n, line in zip(lines, texts, strict=True) if line.lstrip()[:1] == '"'}
    rows.texts = [_join(line, rows.separator) for line in texts]
    if "*" in text:  # Fortran writes 3*0.5 for three equal numbers
        check_size([sum(int(m[1]) for t in rows.texts for m in _REPEAT.finditer(t))])
        rows.texts = [_REPEAT.sub(lambda m: "\t".join([m[2]] * int(m[1])), t) for t in rows.texts]
    if '"' in text:  # a row of several empty quotes is blank, but a lone "" is a missing value
        kept = [i for i, t in enumerate(rows.texts) if t or texts[i].strip() == '""']
        rows.texts, rows.lines = [rows.texts[i] for i in kept], [lines[i] for i in kept]
    while rows.texts and all(t[:1] == "\t" for t in rows.texts):  # a table that starts in column B
        rows.texts = [t[1:] for t in rows.texts]
    if not rows.texts:
        raise InputError("it holds no numbers")
    return rows


def part_touching(rows: Rows) -> Rows:
    """Separate the numbers in ``1.0E+00-2.0E+00``."""
    if rows.separator != " ":
        return rows
    return rows.with_texts([_TOUCHING.sub("\t-", text) for text in rows.texts])


def _separator(texts: list[str], layout: Collection[str]) -> str:
    """Return the separator of most rows from the middle on, which are past any title."""
    sample = [
        re.sub(r'"[^"]*"', "q", text[:4000]).strip() for text in texts[len(texts) // 2 :][:20]
    ]

    def most(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, text)) for text in sample) >= len(sample)

    for separator in ";|":
        if most(re.escape(separator)):
            return separator
    if most(r"\t") and not most(r",\t"):
        mixed = most(r"^[-+.\deEdD\s]*\d +[-+.\d]") and not most(r"\d \d{3}\b")
        return " " if mixed else "\t"
    if "decimal-comma" in layout and not most("q"):
        return " "
    spaced = most(rf"^(?:[^\s,]+ +)?{_COMMA_NUMBER}(?: +{_COMMA_NUMBER})+(?:$| )")
    return "," if most(",") and not spaced else " "


def _join(line: str, separator: str) -> str:
    """Return a line's cells joined by tabs, without the empty ones at its end."""
    if separator == " " and '"' not in line:
        return "\t".join(line.split())
    if separator != "\t":
        line = line.replace("\t", " ").strip()
    if '"' not in line:
        return line.replace(separator, "\t").rstrip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"the quotes in {line[:30]!r} cannot be read: {error}") from None
    return "\t".join(cells).rstrip()
