"""Files of samples: alignments, and tables of numbers or words."""

from __future__ import annotations

import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plefka_sym.errors import InputError
from plefka_sym.files.arrays import Location, naming, read_matrix, read_text
from plefka_sym.files.binary import READERS
from plefka_sym.files.numbers import INDEX_NAMES, MISSING, is_number, number
from plefka_sym.files.rows import Rows, split_rows
from plefka_sym.labels import counts

_AMINO_ACIDS, _NUCLEOTIDES = "-ACDEFGHIKLMNPQRSTVWY", "-ACGT"
_INSERTIONS = dict.fromkeys(map(ord, ".abcdefghijklmnopqrstuvwxyz"))
_BANNERS = {"# STOCKHOLM": "stockholm", "CLUSTAL": "clustal", "MUSCLE (": "clustal"}
_ANNOTATIONS = ("ss_pred", "ss_conf", "ss_dssp", "sa_dssp")
"""HH-suite's records that are no sequences."""


class SampleFile(NamedTuple):
    """A table with a row for each sample."""

    table: Any
    labels: list[str] | None = None
    alphabet: str | None = None
    """The letters of an alignment."""
    remarks: tuple[str, ...] = ()


def read_samples(path: Location) -> SampleFile:
    """Read an array, a delimited table, or an alignment in FASTA, Stockholm or Clustal."""
    if Path(path).suffix.lower() in READERS:
        return SampleFile(read_matrix(path))
    with naming(path):
        text = read_text(Path(path))
        records = _records(text)
        return _alignment(*zip(*records, strict=True)) if records else _table(text)


def _records(text: str) -> list[tuple[str, str]]:
    """Return the names and the letters of an alignment's sequences, or nothing for other text."""
    for format_ in (name for banner, name in _BANNERS.items() if text.startswith(banner)):
        from Bio import AlignIO

        try:
            return [(x.id, str(x.seq)) for x in AlignIO.read(io.StringIO(text), format_)]
        except ValueError as fault:
            raise InputError(f"it is not one {format_.title()} alignment: {fault}") from None
    if not (preamble := re.match(r"(?:[;#].*\n|\s)*+(?=>)", text)):
        return []
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    records = SimpleFastaParser(io.StringIO(text[preamble.end() :]))
    return [x for x in records if not x[0].startswith(_ANNOTATIONS)]


def _alignment(names: tuple[str, ...], given: tuple[str, ...]) -> SampleFile:
    """Letters outside the alphabet, such as X or N, count as gaps."""
    given = tuple("".join(x.split()).rstrip("*") for x in given)
    matches = [x.translate(_INSERTIONS) for x in given]
    # A2M and A3M write insertions in lower case, and then the rest of each sequence is as long.
    has_insertions = bool(matches[0].strip("-")) and sum(
        len(x) == len(matches[0]) for x in matches
    ) >= sum(len(x) == len(given[0]) for x in given)
    rows = matches if has_insertions else [x.upper().replace(".", "-") for x in given]
    for name, row in zip(names, rows, strict=True):
        if not row:
            raise InputError(f"sequence {name!r:.60} is empty")
        if len(row) != len(rows[0]):
            raise InputError(
                f"sequence {name!r:.60} has {len(row)} columns, and {names[0]!r:.60} has "
                f"{len(rows[0])}; align them first"
            )
    letters = np.array(rows).view("U1").reshape(len(rows), -1)
    for row, column in np.argwhere(~np.isin(letters, [*"-*?~ABCDEFGHIJKLMNOPQRSTUVWXYZ"]))[:1]:
        raise InputError(
            f"sequence {names[row]!r:.60} has {rows[row][column]!r} in column {column + 1}"
        )
    letter_counts = {x: np.count_nonzero(letters == x) for x in "-ACGTUN"}
    alphabet = _AMINO_ACIDS
    if sum(letter_counts.values()) - letter_counts["-"] > 0.9 * (letters.size - letter_counts["-"]):
        kept, other = "UT" if letter_counts["U"] > letter_counts["T"] else "TU"
        alphabet, letters[letters == other] = _NUCLEOTIDES.replace("T", kept), kept
    letters[~np.isin(letters, [*alphabet])] = "-"
    return SampleFile(letters, [str(n + 1) for n in range(letters.shape[1])], alphabet)


def _table(text: str) -> SampleFile:
    """A header, or a first column of names, is told from the data by words that occur just once."""
    rows = split_rows(text)
    if rows.width(-1) == 1:  # A sample to a line, as letters.
        rows = replace(rows, texts=["\t".join(x.strip()) for x in rows.texts])
    first, has_header, remarks = rows.cells(0), _is_header(rows), []
    rows = rows[1:] if has_header else rows
    if not len(rows):
        raise InputError("it has a header, but no samples")
    if has_header and len(rows) > 20 and _is_header(rows):
        raise InputError(f"line {rows.lines[0]} is a second header; keep one line of names")
    is_counted = len(first) > 1 and counts(first, (0,))  # as in pandas' default header
    if not has_header and (
        is_counted or (len(set(first)) == len(first) > 2 and first == sorted(first))
    ):
        doubt = f"{rows.quote(0)} could be a header; if so, delete it or name the columns in words"
        # Where every other row recurs, a lone one would decide the couplings.
        if is_counted and [x for x, n in Counter(rows.texts).items() if n == 1] == rows.texts[:1]:
            raise InputError(f"{doubt}, and if not, put a header above it")
        remarks.append(f"The sample on {doubt}.")
    rows.check_widths()
    labels = [""] * (rows.width(0) - len(first)) + first if has_header else None
    if labels and len(labels) != rows.width(0):
        raise InputError(f"its header has {len(labels)} names for {rows.width(0)} columns")
    words: dict[str, int] = {}
    cells = (words.setdefault(x, len(words)) for row in rows.texts for x in row.split("\t"))
    table = np.fromiter(cells, np.int32).reshape(len(rows), -1)
    if skipped := int(_names_rows(table, [*words], labels)):
        if not labels or labels[0].lower() not in INDEX_NAMES:
            remarks.append("The first column differs in every row, and was taken for their names.")
        table, labels = table[:, 1:], labels and labels[1:]
    used, spellings = np.flatnonzero(np.bincount(table.ravel())), [x.strip() for x in words]
    for code in (n for n in used if spellings[n].lower() in MISSING):
        row, column = np.argwhere(table == code)[0]
        name = repr(labels[column]) if labels else column + skipped + 1
        raise InputError(f"line {rows.lines[row]} has no value in column {name}")
    values = np.zeros(len(words), object)
    values[used] = [_value(spellings[n]) for n in used]
    is_numeric = [isinstance(x, float) for x in values[used]]
    if any(is_numeric) and not all(is_numeric):
        _check_mixed(table, np.array([isinstance(x, float) for x in values]), spellings, rows.lines)
    typed = (
        values.astype(float)
        if all(is_numeric)
        else np.array([f"{x:.15g}" if isinstance(x, float) else str(x) for x in values])
    )
    return SampleFile(typed[table], labels, remarks=tuple(remarks))


def _is_header(rows: Rows) -> bool:
    """Whether the first row is mostly new words, or numbers the columns with a new value."""
    first = [x.strip() for x in rows.cells(0)]
    known = {x.strip() for x in "\t".join(rows[1:].texts[:2000]).split("\t")}
    is_new = [x not in known and not _respells(x, known) for x in first]
    if counts(first[first[0] == "" :]):
        return len(first) > 2 and any(is_new)
    return 2 * sum(is_new) > len(first) and 2 * len(set(first)) > len(first)


def _names_rows(table: Any, spellings: list[str], labels: list[str] | None) -> bool:
    """Whether the first column has a word or a whole number of its own in each of many rows."""
    if len(np.unique(table[:, 0])) < max(len(table), 3):
        return False
    if labels and labels[0].lower() in INDEX_NAMES:
        return True
    values = [_value(spellings[n]) for n in table[:, 0]]
    is_discrete = all(isinstance(x, str) or x.is_integer() for x in values)
    return is_discrete and len(table) > 2 * int(np.count_nonzero(np.bincount(table[:, 1:].ravel())))


def _check_mixed(table: Any, is_numeric: Any, spellings: list[str], lines: list[int]) -> None:
    """Refuse a word in a column of numbers, which is a slip and no further state."""
    is_word = ~is_numeric[table]
    for row, column in np.argwhere(is_word & (is_word.mean(axis=0) < 0.5))[:1]:
        raise InputError(
            f"line {lines[row]} has {spellings[table[row, column]]!r:.40} among the numbers "
            "of its column"
        )


def _value(cell: str) -> float | str:
    return number(cell) if is_number(cell) else cell


def _respells(cell: str, known: set[str]) -> bool:
    """Whether a cell is another spelling of one of the known ones."""
    return len(known) < 100 and _value(cell) in map(_value, known)
