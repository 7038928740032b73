"""What a cell holds: a number in any of its spellings, a word, or a missing value."""

from __future__ import annotations

import math
import re

MISSING = {"", "na", "<na>", "n/a", "#n/a", "nan", "null", "?"}
#: What the header may call a column that labels the rows.
INDEX_NAMES = {"", "unnamed: 0", "index", "id", "site", "node", "row", "spin", "i"}

_TRUTH = {"true": "1", "false": "0"}
_PLAIN = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eEdDqQ]([+-]?\d+)|([+-]\d{3}))?", re.ASCII)
_GROUPED = {
    point: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{group}'’ \xa0\u202f]\d{{3}})+(?:[{point}]\d*)?")
    for point, group in (".,", ",.")
}
# Stray marks or a slip, as in ~0.5, '0.5 or O.5, do not make a name. [1], #1 and (0, 1) are names.
_STARTS_AS_NUMBER = re.compile(r"(?![#%]\d+$|\(.*, .*\)$)[^\w\s\[]{0,3}(?:\d|[OoIl][.,]\d)")
# What programs print where a number failed, such as Fortran's ***** and Excel's #DIV/0!.
_FAILED = re.compile(r"[-.]|\*+|#+|#.*[!?/].*|[+-]?(nan|inf|infinity)|none|missing")


def number(cell: str, point: str | None = None) -> float:
    """Return a cell's value, or NaN. The decimal mark is by default its last comma or point."""
    point = point or max(".,", key=cell.rfind)
    if _GROUPED[point].fullmatch(cell):
        cell = re.sub(rf"[^-\d{point}]", "", cell)
    elif point == "," and "." in cell:
        return math.nan
    match = _PLAIN.fullmatch(_TRUTH.get(cell.lower(), cell).replace(point, "."))
    if not match or (match[3] and "." not in match[1]):  # only 1.0-100 may drop its E
        return math.nan
    return float(f"{match[1]}e{match[2] or match[3] or 0}")


def is_number(cell: str, point: str | None = None) -> bool:
    """Whether a cell has a value as a :func:`number`."""
    return not math.isnan(number(cell, point))


def is_whole(cell: str) -> bool:
    """Whether a cell is written as a whole number, with no point or exponent."""
    return re.fullmatch(r"[+-]?\d{1,18}", cell, re.ASCII) is not None


def is_word(cell: str) -> bool:
    """Whether a cell is a name: neither a number, nor a mistyped one, nor a missing value."""
    low = cell.lower()
    return not (
        _STARTS_AS_NUMBER.match(cell) or low in MISSING or low in _TRUTH or _FAILED.fullmatch(low)
    )
