"""The ways to split a diagram into a part S and a rest, which the recursion sums over.

A set of edges is a bit mask, in which parallel edges are always taken in order. Most sets have no
weight, and are ruled out 64 at a time: a *plane* holds one bit for each set, packed into words.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plefka_sym.diagrams.rows import Ints, run_starts, slices
from plefka_sym.diagrams.skeletons import edge_lists

_IN_A_WORD = 6
"""A word has a bit for each set of this many edges."""
_SETS_AT_ONCE = 1 << 21
"""Planes of this many bits stay in the processor's cache."""


class Splits(NamedTuple):
    """Sub-multigraphs S of a stack of graphs, sorted by graph."""

    graph: Ints
    parts: Ints
    """The adjacency matrix of S."""
    ways: Ints
    """The number of ways to choose S when parallel edges are told apart."""
    joints: Ints
    """Marks the vertices at which the rest may join S."""


def splits(graphs: Ints, source: Ints, target: Ints, *, cut_vertices: bool) -> Splits:
    """List the parts S that touch the target, unless S or the rest is seen to have no weight.

    The rest is closed by one more edge, from the source to a joint. Neither may have a leaf, unless
    it is a single edge; nor a cut vertex, unless ``cut_vertices`` allows it.
    """
    edges = edge_lists(graphs)
    count, order, _ = edges.shape
    bits = (1 << np.arange(order)).astype(np.min_scalar_type((1 << order) - 1))
    bundles = np.zeros(graphs.shape, bits.dtype)
    np.add.at(bundles, (np.arange(count)[:, None], edges[..., 0], edges[..., 1]), bits)
    bundles = bundles + bundles.transpose(0, 2, 1)
    stars = bundles.sum(axis=2, dtype=bits.dtype)
    firsts = run_starts(edges[..., 0] * graphs.shape[1] + edges[..., 1]) @ bits

    graph, mask = _without_leaves(stars, firsts, source, target, order)
    own = stars.T.take(graph, axis=1)
    is_source = np.arange(len(own))[:, None] == source[graph]
    outside = np.bitwise_count(own & ~mask) + is_source
    is_leaf = outside == 1
    joints = (own & mask > 0) & (outside > 0) & (is_leaf == is_leaf.sum(axis=0, dtype=np.uint8))
    if not cut_vertices:
        pairs = bundles[:, *np.triu_indices(len(own), 1)].T.take(graph, axis=1)
        part, rest = _stranded(pairs & mask, target[graph]), _stranded(pairs & ~mask, source[graph])
        # Whichever vertex goes, the closing edge must reach all that the rest then loses.
        missed = np.bitwise_or.reduce(rest, axis=1, keepdims=True) & ~rest
        barred = np.bitwise_or.reduce(missed, axis=0) | np.bitwise_or.reduce(part, axis=(0, 1))
        joints &= np.unpackbits(~barred, axis=1, count=len(graph)).view(bool)
        joints &= is_leaf | ~is_source
    kept = np.flatnonzero(joints.any(axis=0))
    graph, mask = graph[kept], mask[kept]
    parts = np.bitwise_count(bundles.take(graph, axis=0) & mask[:, None, None])
    return Splits(graph, parts, _ways(firsts[graph], mask, order), joints[:, kept].T)


def _without_leaves(
    stars: Ints, firsts: Ints, source: Ints, target: Ints, order: int
) -> tuple[Ints, Ints]:
    """List each graph's sets of edges that have no leaf, and leave at most one in the rest.

    ``stars`` holds the edges at each vertex, and ``firsts`` the first of each bundle.
    """
    span = max(order, _IN_A_WORD)
    vertices = np.arange(stars.shape[1])
    distinct, star = np.unique(stars, return_inverse=True)
    none, one = _meeting(distinct, span, taken=True)
    # These have a second half, for the target and for the source.
    sound = np.r_[~one, ~(one | none)]
    loose = np.concatenate(_meeting(distinct, span, taken=False)[::-1])
    at, to = (star + len(distinct) * (vertices == end[:, None]) for end in (target, source))

    has = _meeting(1 << np.arange(span), span, taken=True)[1]
    distinct, which = np.unique(firsts, return_inverse=True)
    ordered = np.tile(~np.bitwise_or.reduce(has[order:]), (len(distinct), 1))
    for edge in range(1, order):
        ordered[distinct >> edge & 1 == 0] &= has[edge - 1] | ~has[edge]

    touching = firsts & stars[np.arange(len(stars)), target]
    found = []
    for some in slices(np.full(len(stars), 1 << span), _SETS_AT_ONCE):
        alive, has_leaf = ordered[which[some]], np.uint64(0)
        for u in vertices:
            is_leaf = loose[to[some, u]]
            alive &= sound[at[some, u]] & ~(has_leaf & is_leaf)
            has_leaf = has_leaf | is_leaf
        found.append(_ones(alive) + (some.start << span))
    graph, single = np.nonzero(touching[:, None] >> np.arange(order) & 1)
    codes = np.sort(np.r_[*found, graph << span | 1 << single])
    return codes >> span, (codes % (1 << span)).astype(stars.dtype)


def _meeting(stars: Ints, span: int, *, taken: bool) -> tuple[Ints, Ints]:
    """Return, for each star, the planes of the sets that take none of its edges, and just one.

    Without ``taken``, these are the sets that leave none, and just one. The first edges of a set
    choose its bit, and the others its word.
    """
    flip = np.uint32(0) if taken else ~np.uint32(0)
    word, bit = np.divmod(stars.astype(np.uint32)[:, None], 1 << _IN_A_WORD)
    low = np.bitwise_count(bit & (np.arange(1 << _IN_A_WORD, dtype=np.uint32) ^ flip))
    high = np.bitwise_count(word & (np.arange(1 << span - _IN_A_WORD, dtype=np.uint32) ^ flip))
    none, one = (np.packbits(low == n, axis=1).view(np.uint64) for n in (0, 1))
    return (high == 0) * none, np.where(high == 0, one, (high == 1) * none)


def _ones(words: Ints) -> Ints:
    """Return the places of the bits that are set, which are few."""
    words = words.ravel()
    word = np.flatnonzero(words != 0)
    places = np.flatnonzero(np.unpackbits(words[word].view(np.uint8)).view(bool))
    return np.asarray(word[places >> 6] * 64 + (places & 63))


def _stranded(pairs: Ints, roots: Ints) -> Ints:
    """Return planes [u, w]: whether w has edges, but no path to the root once u is taken out.

    ``pairs`` has a row for each pair of vertices, which is not zero for the graphs that join them.
    The root itself is never taken out.
    """
    size = int(np.sqrt(2 * len(pairs))) + 1
    upper = np.triu_indices(size, 1)
    is_root = np.packbits(np.arange(size)[:, None] == roots, axis=1)
    joined = np.zeros((size, *is_root.shape), np.uint8)
    joined[upper] = joined[upper[::-1]] = np.packbits(pairs != 0, axis=1)
    is_kept = ~(np.eye(size, dtype=np.uint8)[:, :, None] * ~is_root)
    reached, before = is_root & is_kept, 0 * is_kept
    while not np.array_equal(reached, before):
        before = reached.copy()
        for via in range(size):
            reached |= (reached[:, via] & is_kept[:, via])[:, None] & joined[via]
    return np.asarray(np.bitwise_or.reduce(joined, axis=0) & is_kept & ~reached)


def _ways(firsts: Ints, mask: Ints, order: int) -> Ints:
    """Multiply the binomials that choose each bundle's edges, from the last edge to the first."""
    ways, (length, taken) = np.ones(len(mask), np.int64), np.zeros((2, len(mask)), np.uint8)
    for edge in reversed(range(order)):
        is_taken, is_first = mask >> edge & 1 > 0, firsts >> edge & 1 > 0
        length, taken = length + 1, taken + is_taken
        rows = np.flatnonzero(is_taken & (length > taken))
        ways[rows] = ways[rows] * length[rows] // taken[rows]
        length, taken = length * ~is_first, taken * ~is_first
    return ways
