"""How large an input may be. Declared sizes are checked before anything is allocated."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from plefka_sym.errors import InputError

#: Stored numbers in one array: 4 GB of floats, or a dense matrix of side 22,360.
MAX_ENTRIES = 500_000_000
#: Rows or columns of a sparse matrix.
MAX_SIDE = 100_000_000
#: Bytes in a text file, once decompressed.
MAX_TEXT_BYTES = 2_000_000_000


def check_size(shape: Sequence[int], stored: int | None = None) -> None:
    """Refuse a dense array of this shape, or a sparse one with ``stored`` entries, if too large."""
    size = " x ".join(map(str, shape))
    if stored is not None and max(shape) > MAX_SIDE:
        raise InputError(f"it declares a size of {size}; the limit is {MAX_SIDE:,} rows or columns")
    entries = prod(shape) if stored is None else stored
    if entries > MAX_ENTRIES:
        raise InputError(f"it declares {entries:,} entries ({size}); the limit is {MAX_ENTRIES:,}")
