"""Stretching a skeleton's edges into paths: every diagram that shares its weight."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from plefka_sym.diagrams.canonical import canonical_forms
from plefka_sym.diagrams.rows import Ints, diagonal, groups, run_starts, unique_rows
from plefka_sym.diagrams.skeletons import degrees, edge_lists

_PRIMES = np.array([n for n in range(2, 100) if all(n % d for d in range(2, n))])


@dataclass(frozen=True)
class Paths:
    """The edge lists of stretched skeletons, in a few bytes each. Indexing spells some out.

    That gives the shape (count, order, 2). A skeleton's vertices keep their numbers, and come
    first. In a bipartite diagram, each edge is written as (row, column).
    """

    slots: Ints
    """For each skeleton, ``order`` rows: an edge's ends and the colour of the first, or zeros."""
    skeleton: Ints
    lasts: Ints
    """For each diagram, one bit for each edge: whether it is the last of its path."""
    is_bipartite: bool

    @classmethod
    def joined(cls, parts: Sequence[Paths]) -> Paths:
        """Concatenate one or more lists of the same order."""
        starts = np.cumsum([0, *(len(x.slots) for x in parts)], dtype=np.int32)
        skeleton = np.concatenate([x.skeleton + n for x, n in zip(parts, starts, strict=False)])
        slots = np.concatenate([x.slots for x in parts])
        lasts = np.concatenate([x.lasts for x in parts])
        return cls(slots, skeleton, lasts, parts[0].is_bipartite)

    def take(self, index: Any) -> Paths:
        """Return some of the diagrams, still packed."""
        return replace(self, skeleton=self.skeleton[index], lasts=self.lasts[index])

    def __getitem__(self, index: Any) -> Ints:
        slots, lasts = self.slots.take(self.skeleton[index], axis=0), self.lasts[index]
        count, order, _ = slots.shape
        columns = np.ascontiguousarray(slots.reshape(count, 3 * order).T)
        new = np.maximum(columns[::3], columns[1::3]).max(axis=0) + 1
        edges = np.empty((order, 2, count), np.uint8)
        row, opens = np.arange(count), np.ones(count, bool)
        first, second, colours = (columns[n::3].ravel() for n in range(3))
        tail = colour = np.zeros(count, np.uint8)
        for n in range(order):
            is_last = lasts >> n & 1 > 0
            tail, head = np.where(opens, first[row], tail), np.where(is_last, second[row], new)
            edges[n] = tail, head
            if self.is_bipartite:
                colour = np.where(opens, colours[row], 1 - colour)
                edges[n] = np.where(colour, edges[n, ::-1], edges[n])
            tail, opens, new, row = head, is_last, new + ~is_last, row + count * is_last
        return np.ascontiguousarray(edges.transpose(2, 0, 1))


def stretchings(skeletons: Ints, order: int) -> int:
    """Count the ways to stretch one of a stack's skeletons to ``order`` edges, symmetries aside."""
    own = int(degrees(skeletons[:1]).sum()) // 2
    return math.comb(order - 1, own - 1) if own > 1 else order == 1


def stretched(skeletons: Ints, order: int, *, bipartite: bool) -> tuple[Paths, Ints]:
    """Return the diagrams of an order that shorten to these skeletons, and their automorphisms.

    No two are isomorphic. In a bipartite diagram, colour 0 marks the rows, and the colours
    alternate along a path.
    """
    edges = edge_lists(skeletons)
    count, slots, _ = edges.shape
    each = np.arange(count)[:, None, None]
    colours = diagonal(skeletons)[each, edges]
    parallel = ~run_starts(edges[..., 0] * skeletons.shape[1] + edges[..., 1])
    # A pendant cycle is the same whichever of its two edges grows, so only the first does.
    pendant = (degrees(skeletons)[each, edges] == 2).any(axis=2)
    least = ((colours[..., 0] == colours[..., 1]) & bipartite).astype(np.uint8)
    step = 1 + bipartite
    spare = order - slots - least.sum(axis=1, dtype=np.intp)
    symmetric = canonical_forms(skeletons).automorphisms > 1
    bits = 1 << np.arange(slots)

    found = [(np.zeros(0, np.int32), np.zeros(0, np.uint32), np.zeros(0, np.int64))]
    for steps, rows in groups(np.where((spare >= 0) & (spare % step == 0), spare // step + 1, 0)):
        if not steps:
            continue
        shares = _compositions(steps - 1, slots)
        rises, used = (shares > np.roll(shares, 1, axis=1)) @ bits, (shares > 0) @ bits
        barred = (parallel[rows] @ bits)[:, None] & rises
        barred |= ((parallel & pendant)[rows] @ bits)[:, None] & used
        index, share = np.nonzero(barred == 0)
        graph = rows[index]
        lengths = least.take(graph, axis=0) + step * shares.take(share, axis=0)
        kept, automorphisms = _orbits(skeletons, edges, symmetric, graph, lengths)
        graph, lengths = graph[kept], lengths.take(kept, axis=0)
        automorphisms *= _path_symmetries(
            lengths, *(x.take(graph, axis=0) for x in (parallel, pendant))
        )
        if slots == 2:  # A cycle can also turn.
            automorphisms = automorphisms * order // 2
        lasts = np.einsum("bs->b", 1 << np.cumsum(lengths + 1, axis=1, dtype=np.uint32) - 1)
        found.append((graph.astype(np.int32), lasts, automorphisms))
    graph, lasts, automorphisms = map(np.concatenate, zip(*found, strict=True))
    table = np.zeros((count, order, 3), np.uint8)
    table[:, :slots] = np.dstack([edges, colours[..., 0]])
    return Paths(table, graph, lasts, bipartite), automorphisms


@cache
def _compositions(total: int, slots: int) -> Ints:
    """List the ways to share ``total`` vertices among ``slots`` edges."""
    picks = list(itertools.combinations_with_replacement(range(slots), total))
    chosen = np.array(picks, np.uint8).reshape(len(picks), total, 1)
    return np.asarray((chosen == np.arange(slots)).sum(axis=1, dtype=np.uint8))


def _orbits(
    skeletons: Ints, edges: Ints, symmetric: Ints, graph: Ints, lengths: Ints
) -> tuple[Ints, Ints]:
    """Keep one stretching from each orbit of the skeleton's symmetries, and its stabiliser."""
    rows = np.flatnonzero(symmetric[graph])
    ends = edges[graph[rows]]
    # A product of primes names the lengths of the paths between two vertices.
    labels = np.ones((len(rows), *skeletons.shape[1:]), np.int64)
    for e in range(edges.shape[1]):
        labels[np.arange(len(rows)), ends[:, e, 0], ends[:, e, 1]] *= _PRIMES[lengths[rows, e]]
    labels = labels * labels.transpose(0, 2, 1) - 1
    diagonal(labels)[:] = diagonal(skeletons)[graph[rows]]
    forms = canonical_forms(labels.astype(np.min_scalar_type(labels.max(initial=0))))
    automorphisms = np.where(symmetric[graph], 0, 1)
    first, _ = unique_rows(forms.matrices)
    automorphisms[rows[first]] = forms.automorphisms[first]
    kept = np.flatnonzero(automorphisms)
    return kept, automorphisms[kept]


def _path_symmetries(lengths: Ints, parallel: Ints, pendant: Ints) -> Ints:
    """Count the ways to swap parallel paths of equal length, and to flip pendant cycles."""
    slots = np.arange(lengths.shape[1], dtype=np.uint8)
    opens = run_starts(lengths) | ~parallel | (lengths == 0)
    run = slots + 1 - np.maximum.accumulate(opens * slots, axis=1)
    return np.asarray(run.prod(axis=1, dtype=np.int64) << (pendant & (lengths > 0)).sum(axis=1))
