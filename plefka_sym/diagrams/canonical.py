"""Canonical forms and automorphism counts, for a whole stack of graphs in one call.

The method is individualisation and refinement (McKay 1981), searched breadth first so that each
level of every graph's search tree is one array operation. Hashes only decide how early a cell
splits: the forms are compared in full, so a collision costs time and never correctness.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plefka_sym.diagrams.rows import Ints, as_keys, permuted, run_starts, scramble


class Canonical(NamedTuple):
    """Relabelled matrices, equal exactly when their graphs are isomorphic."""

    matrices: Ints
    labels: Ints
    """``labels[b, p]`` is the original vertex that moved to position p."""
    automorphisms: Ints


def canonical_forms(matrices: Ints, *, directed: bool = False) -> Canonical:
    """Canonicalise a (count, V, V) stack of adjacency matrices with colours on the diagonal."""
    count, size, _ = matrices.shape
    positions = np.arange(size, dtype=np.uint8)
    # A node of a search tree is a graph with its vertices sorted into cells. It stands for
    # `copies` equivalent nodes, which never exceed size! and so fit 64 bits up to 20 vertices.
    owner: Ints = np.arange(count)
    labels: Ints = np.tile(positions, (count, 1))
    cells: Ints = np.zeros((count, size), np.uint8)
    copies = np.ones(count, np.int64 if size <= 20 else object)
    result = Canonical(matrices.copy(), labels.copy(), copies.copy())
    while len(owner):
        colours = _refine(matrices, cells, directed)
        order = np.argsort(colours, axis=1, kind="stable")
        places = order + size * np.arange(len(order))[:, None]
        colours, labels = colours.take(places), labels.take(places)
        matrices = permuted(matrices, order)
        cells = np.maximum.accumulate(run_starts(colours) * positions, axis=1)
        if not run_starts(owner).all():
            kept, copies = _prune(owner, cells, colours, matrices, copies)
            owner, labels, cells, matrices = (
                x.take(kept, axis=0) for x in (owner, labels, cells, matrices)
            )
        tied = cells != positions
        leaves = np.flatnonzero(~tied.any(axis=1) & run_starts(owner))
        for field, values in zip(result, (matrices, labels, copies), strict=True):
            field[owner[leaves]] = values.take(leaves, axis=0)
        # Branch on each vertex of the first cell that has several.
        in_cell = (cells == (tied.argmax(axis=1) - 1)[:, None]) & tied.any(axis=1)[:, None]
        node, chosen = np.nonzero(in_cell)
        owner, labels, matrices, copies = (
            x.take(node, axis=0) for x in (owner, labels, matrices, copies)
        )
        cells = cells[node] + (in_cell[node] & (positions != chosen[:, None]))
    return result


def _refine(matrices: Ints, cells: Ints, directed: bool) -> Ints:
    """Colour each vertex by its cell first, and then by a hash of its surroundings."""
    weights = scramble(matrices.astype(np.uint32))
    if directed:
        weights = weights + scramble(weights).transpose(0, 2, 1)
    digests = scramble(cells + np.uint32(1))
    for _ in range(2 + cells.shape[1] // 6):
        digests = scramble(digests + np.einsum("bij,bj->bi", weights, digests))
    colours: Ints = cells.astype(np.uint64) << 32 | digests
    return colours


def _prune(
    owner: Ints, cells: Ints, colours: Ints, matrices: Ints, copies: Ints
) -> tuple[Ints, Ints]:
    """Merge identical nodes, and keep each graph's nodes of least invariant, least matrix first."""
    invariant = (owner.astype(">u4"), cells, colours.sum(axis=1))
    _, kept, inverse = np.unique(
        as_keys(*invariant, matrices), return_index=True, return_inverse=True
    )
    merged = np.zeros(len(kept), copies.dtype)
    np.add.at(merged, inverse, copies)
    rank = np.cumsum(run_starts(as_keys(*invariant)[kept]))
    least = rank == np.maximum.accumulate(rank * run_starts(owner[kept]))
    return kept[least], merged[least]
