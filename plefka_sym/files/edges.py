"""Sparse matrices in text: Gset edge lists, and Matrix Market files."""

from __future__ import annotations

from typing import Any

import numpy as np

from plefka_sym.errors import InputError, one_of
from plefka_sym.files.limits import check_size
from plefka_sym.files.numbers import Array, is_whole, numbers
from plefka_sym.files.rows import Rows, split_rows
from plefka_sym.files.table import Table, is_coupling

_ENDS = [["i", "j"], ["u", "v"], ["source", "target"], ["from", "to"]]
_MIRRORS = {
    "general": None,
    "symmetric": np.positive,
    "skew-symmetric": np.negative,
    "hermitian": np.conj,
}


def is_edge_list(table: Table) -> bool:
    """Whether a table is an edge list. Raise if it could as well be a dense matrix."""
    rows, layout = table.rows, table.layout
    if {"edges", "table", "header", "index"} & set(layout):
        return "edges" in layout
    first, width = rows.cells(0), rows.width(-1)
    if _has_size_line(rows, ()):
        return True
    if width not in (2, 3) or len(rows) < 2 or not all(map(is_whole, first[:2])):
        return False
    if width == 3 and [name.lower() for name in table.names[:2]] in _ENDS:
        return True
    if table.names and (len(table.names) != width or not table.names[0]):
        return False
    ends = [text.split("\t")[:2] for text in rows.texts]
    if not all(len(pair) == 2 and is_whole(cell.strip()) for pair in ends for cell in pair):
        return False
    pairs = np.array(ends, dtype=np.int64)
    if width == 2:  # unweighted edges below their size line
        likely = pairs[0, 1] == len(rows) - 1 > 1 and pairs[1:].max() <= pairs[0, 0]
    else:
        likely = len(np.unique(pairs, axis=0)) == len(rows) and (pairs[:, 0] != pairs[:, 1]).all()
    if not likely or pairs.min() < 0 or pairs.max() < 2:
        return False
    if len(rows) == width and is_coupling(numbers(rows, layout)):
        return False
    raise InputError(
        f"from {rows.quote(0)} on it may be an edge list or a table; "
        "use --layout edges or --layout table"
    )


def read_edges(table: Table) -> Any:
    """Return the symmetric matrix of the rows ``i j w``, which may follow a row ``n m``."""
    rows, size = table.rows, None
    if _has_size_line(rows, table.layout):
        size, count = _sizes(rows, 2)
        check_size((size, size), count)
        rows = _below_sizes(rows, count)
    entries = numbers(rows, table.layout) if rows else np.empty((0, 3))
    if entries.shape[1] not in (2, 3):
        raise InputError(f"{rows.quote(0)} is not an edge, which reads 'i j weight' or 'i j'")
    size = size or max(int(entries[:, :2].max()), 1)
    check_size((size, size), len(rows))
    return _sparse(rows, entries, (size, size), np.positive)


def read_matrix_market(text: str) -> Any:
    """Return the matrix in a Matrix Market file: sparse or dense, as the file has it."""
    banner = text.partition("\n")[0].lower().split()
    if len(banner) != 5:
        raise InputError("line 1 must read like '%%MatrixMarket matrix coordinate real general'")
    sparse = one_of(banner[2], ("coordinate", "array"), "Matrix Market format") == "coordinate"
    widths = {"real": 1, "double": 1, "integer": 1, "complex": 2, "pattern": 0}
    width = widths[one_of(banner[3], widths, "Matrix Market field")] + 2 * sparse
    mirror = _MIRRORS[one_of(banner[4], _MIRRORS, "Matrix Market symmetry")]
    rows = split_rows(text)
    height, length, *stored = _sizes(rows, 2 + sparse)
    check_size((height, length), *stored)
    if mirror and height != length:
        raise InputError(f"{rows.quote(0)} is not the size of a {banner[4]} matrix")
    gap = int(mirror is np.negative)  # a skew-symmetric array leaves out its diagonal
    dense_count = height * (height + 1 - 2 * gap) // 2 if mirror else height * length
    rows = _below_sizes(rows, stored[0] if sparse else dense_count)
    entries = numbers(rows) if rows else np.empty((0, width))
    if entries.shape[1] != width:
        raise InputError(f"{rows.quote(0)} should have {width} numbers, by the format on line 1")
    if sparse:
        return _sparse(rows, entries, (height, length), mirror)
    if not mirror:
        return _values(entries).reshape(length, height).T
    columns, lower = np.triu_indices(height, gap)
    return _assemble(lower, columns, _values(entries), (height, length), mirror).toarray()


def _has_size_line(rows: Rows, layout: Any) -> bool:
    first = rows.cells(0)
    if len(first) != 2 or not all(map(is_whole, first)) or first[0] == "0":
        return False
    if len(rows) > 1 and 3 in (rows.width(1), rows.width(-1)):
        return first != ["1", "2"] or len(rows) == 2  # else R's header for two columns
    return "edges" in layout and int(first[1]) == len(rows) - 1


def _sizes(rows: Rows, count: int) -> list[int]:
    cells = rows.cells(0)
    sizes = [int(cell) for cell in cells if is_whole(cell)]
    if not len(cells) == len(sizes) == count or min(sizes) < 0 or sizes[0] == 0:
        raise InputError(f"{rows.quote(0)} should give the size, as {count} whole numbers")
    return sizes


def _below_sizes(rows: Rows, count: int) -> Rows:
    if len(rows) - 1 != count:
        raise InputError(f"{rows.quote(0)} announces {count} entries, but {len(rows) - 1} follow")
    return rows.after(1)


def _values(columns: Array) -> Any:
    """Join no column, one or two into unit, real or complex values."""
    if columns.shape[1] == 2:
        return columns @ [1, 1j]
    return columns[:, 0] if columns.shape[1] else np.ones(len(columns))


def _sparse(rows: Rows, entries: Array, shape: tuple[int, int], mirror: Any) -> Any:
    """Check the 1-based indices in the first two columns, and build the matrix."""
    ends = entries[:, :2]
    for row, side in np.argwhere((ends < 1) | (ends > shape) | (ends % 1 != 0))[:1]:
        advice = "; add 1 to 0-based indices" * bool(ends[row, side] == 0)
        raise InputError(
            f"{rows.quote(row)} has the index {ends[row, side]:g}, "
            f"but indices run from 1 to {shape[side]}{advice}"
        )
    i, j = (np.sort(ends, axis=1) if mirror else ends).astype(np.int64).T
    codes = i * (shape[1] + 1) + j
    order = np.argsort(codes, kind="stable")
    for k in np.flatnonzero(np.diff(codes[order]) == 0)[:1]:
        raise InputError(
            f"{rows.quote(order[k + 1])} repeats the pair of line {rows.lines[order[k]]}; "
            "name each pair once" + ", in either order" * bool(mirror)
        )
    i, j = ends.astype(np.int64).T - 1
    return _assemble(i, j, _values(entries[:, 2:]), shape, mirror)


def _assemble(i: Any, j: Any, values: Any, shape: tuple[int, int], mirror: Any) -> Any:
    from scipy.sparse import csr_array

    if mirror:
        off = i != j
        i, j, values = np.r_[i, j[off]], np.r_[j, i[off]], np.r_[values, mirror(values[off])]
    return csr_array((values, (i, j)), shape=shape)
