"""Stretching a skeleton's edges into paths: every diagram that shares its weight."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from plefka_sym.diagrams.canonical import canonical_forms
from plefka_sym.diagrams.rows import Ints, diagonal, groups, run_starts, slices, unique_rows
from plefka_sym.diagrams.skeletons import degrees, edge_lists

_PRIMES = np.array([n for n in range(2, 100) if all(n % d for d in range(2, n))])


class Stretched(NamedTuple):
    """Diagrams of one order, no two isomorphic."""

    skeleton: Ints
    """Which skeleton each came from."""
    edges: Ints
    """Shape (count, order, 2). The skeleton's vertices keep their numbers, and come first."""
    automorphisms: Ints


def stretched(skeletons: Ints, order: int, *, bipartite: bool) -> Iterator[Stretched]:
    """Yield, in batches, the diagrams with ``order`` edges that shorten to these skeletons.

    In a bipartite diagram, colour 0 marks the rows, and the colours alternate along a path.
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

    for steps, rows in groups(np.where((spare >= 0) & (spare % step == 0), spare // step + 1, 0)):
        if not steps:
            continue
        shares = _compositions(steps - 1, slots)
        rises, used = (shares > np.roll(shares, 1, axis=1)) @ bits, (shares > 0) @ bits
        for part in slices(np.full(len(rows), len(shares)), 1 << 17):
            some = rows[part]
            barred = (parallel[some] @ bits)[:, None] & rises
            barred |= ((parallel & pendant)[some] @ bits)[:, None] & used
            index, share = np.nonzero(barred == 0)
            graph = some[index]
            lengths = least[graph] + step * shares[share]
            kept, automorphisms = _orbits(skeletons, edges, symmetric, graph, lengths)
            graph, lengths = graph[kept], lengths[kept]
            automorphisms *= _path_symmetries(lengths, parallel[graph], pendant[graph])
            if slots == 2:  # A cycle can also turn.
                automorphisms = automorphisms * order // 2
            tails = colours[graph, :, 0] if bipartite else None
            paths = _paths(edges[graph], lengths, skeletons.shape[1], tails)
            yield Stretched(graph, paths, automorphisms)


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
    slots = np.arange(lengths.shape[1])
    opens = run_starts(lengths) | ~parallel | (lengths == 0)
    run = slots + 1 - np.maximum.accumulate(opens * slots, axis=1)
    return np.asarray(run.prod(axis=1) << (pendant & (lengths > 0)).sum(axis=1))


def _paths(edges: Ints, lengths: Ints, size: int, tail_colours: Ints | None) -> Ints:
    """Put ``lengths`` new vertices on the edges; with colours, write each edge as (row, column)."""
    count = len(edges)
    pieces = lengths.ravel() + 1
    result = np.repeat(edges.astype(np.uint8).reshape(-1, 2), pieces, axis=0)
    is_last = np.zeros(len(result), bool)
    is_last[np.cumsum(pieces, dtype=np.intp) - 1] = True
    inner = np.flatnonzero(~is_last)
    new = np.tile(size + np.arange(len(inner) // count), count)
    result[inner, 1] = result[inner + 1, 0] = new
    if tail_colours is not None:
        start = np.cumsum(pieces, dtype=np.intp) - pieces
        flip = (np.repeat(tail_colours.ravel() - start, pieces) + np.arange(len(result))) % 2 == 1
        result[flip] = result[flip, ::-1]
    return result.reshape(count, -1, 2)
