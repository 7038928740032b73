"""Canonical numberings that read well, for graphs and for hypergraphs."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from plefka_sym.diagrams.canonical import canonical_forms
from plefka_sym.diagrams.rows import Ints, diagonal, permuted

Edge: TypeAlias = tuple[int, ...]
"""The vertices that one interaction joins."""
Edges: TypeAlias = tuple[Edge, ...]

_AT_ONCE = 1 << 12


def multiplicities(edges: Edges) -> int:
    """Return the product of the factorials of the edges' multiplicities."""
    distinct = set(edges)
    if len(distinct) == len(edges):
        return 1
    return math.prod(map(math.factorial, map(edges.count, distinct)))


def adjacency(edges: Ints, size: int, kind: str) -> Ints:
    """Turn a (count, order, 2) stack of edge lists into a stack of adjacency matrices."""
    cells = (np.arange(len(edges))[:, None] * size + edges[..., 0]) * size + edges[..., 1]
    counts = np.bincount(cells.ravel(), minlength=len(edges) * size * size)
    matrices = counts.astype(np.uint8).reshape(-1, size, size)
    return matrices + matrices.transpose(0, 2, 1) if kind == "symmetric" else matrices


def relabelled(matrices: Ints, kind: str) -> Iterator[tuple[Edges, list[int], int]]:
    """Yield each graph's canonical edges, the row behind each vertex, and its automorphisms.

    The diagonal holds colours, and vertex 0 has the highest.
    """
    forms = canonical_forms(matrices, directed=kind != "symmetric")
    walks = _walks(forms.matrices)
    ordered = permuted(forms.matrices, walks)
    diagonal(ordered)[:] = 0
    graph, i, j = np.nonzero(np.triu(ordered) if kind == "symmetric" else ordered)
    counts, size = ordered[graph, i, j].astype(np.intp), matrices.shape[1]
    edges = iter(_pairs(size)[np.repeat(i * size + j, counts)].tolist())
    orders = np.bincount(graph, counts, len(matrices)).astype(int).tolist()
    return zip(
        (tuple(itertools.islice(edges, order)) for order in orders),
        np.take_along_axis(forms.labels, walks, axis=1).tolist(),
        forms.automorphisms.tolist(),
        strict=True,
    )


@cache
def _pairs(size: int) -> Ints:
    """Return every edge as a tuple, which all diagrams then share."""
    return np.fromiter(itertools.product(range(size), repeat=2), object)


class Incidence(NamedTuple):
    """A hypergraph as a graph, whose nodes are its vertices, then any marks, then its edges.

    Marks are further nodes that say more about a hypergraph, through their colours and ``ties``.
    """

    edges: Edges
    vertices: int
    colours: Sequence[int]
    """One for each vertex and mark. No mark has a vertex's colour."""
    ties: Sequence[tuple[int, int]] = ()


class Renumbered(NamedTuple):
    """A hypergraph's canonical edges, with the old number of each new vertex and edge."""

    edges: Edges
    vertices: list[int]
    origins: list[int]
    automorphisms: int


def incidence_matrices(graphs: Sequence[Incidence]) -> Iterator[tuple[list[int], Ints]]:
    """Yield stacks of adjacency matrices, each with its graphs' places. An edge has colour 0."""
    stacks = defaultdict(list)
    for place, graph in enumerate(graphs):
        stacks[len(graph.colours), len(graph.edges)].append(place)
    for (coloured, order), every in stacks.items():
        for start in range(0, len(every), _AT_ONCE):
            places = every[start : start + _AT_ONCE]
            links = [
                (row, node, other)
                for row, graph in enumerate(map(graphs.__getitem__, places))
                for node, other in itertools.chain(
                    graph.ties,
                    ((n, u) for n, edge in enumerate(graph.edges, coloured) for u in edge),
                )
            ]
            colours = np.array([graphs[place].colours for place in places]) + 1
            size, narrowest = coloured + order, np.min_scalar_type(colours.max())
            matrices = np.zeros((len(places), size, size), narrowest)
            row, node, other = np.array(links).T
            matrices[row, node, other] = matrices[row, other, node] = 1
            diagonal(matrices)[:, :coloured] = colours
            yield places, matrices


def relabelled_incidences(graphs: Sequence[Incidence]) -> list[Renumbered]:
    """Renumber connected hypergraphs canonically. Vertex 0 has the highest colour."""
    forms, stacks = {}, defaultdict(list)
    for places, matrices in incidence_matrices(graphs):
        _, labels, counts = canonical_forms(matrices)
        for place, nodes, count in zip(places, labels.tolist(), counts.tolist(), strict=True):
            forms[place] = nodes, count
            stacks[graphs[place].vertices].append(place)
    found = {}
    for places in stacks.values():
        walks = _walks(np.array([_shared(graphs[n], forms[n][0]) for n in places]))
        for place, walk in zip(places, walks.tolist(), strict=True):
            found[place] = _renumbered(graphs[place], walk, *forms[place])
    return [found[place] for place in range(len(graphs))]


def _shared(graph: Incidence, nodes: list[int]) -> list[list[int]]:
    """Count the edges that each two vertices share, in the canonical order of the nodes."""
    rank = {u: n for n, u in enumerate(node for node in nodes if node < graph.vertices)}
    shared = [[0] * len(rank) for _ in rank]
    for edge in graph.edges:
        for u, w in itertools.permutations(edge, 2):
            shared[rank[u]][rank[w]] += 1
    for u, n in rank.items():
        shared[n][n] = graph.colours[u]
    return shared


def _renumbered(
    graph: Incidence, walk: list[int], nodes: list[int], automorphisms: int
) -> Renumbered:
    """Number a hypergraph by a rule that sees only the canonical order of its nodes."""
    vertices = [node for node in nodes if node < graph.vertices]
    vertices = [vertices[n] for n in walk]
    edges = [tuple(sorted(map(vertices.index, edge))) for edge in graph.edges]
    first = len(graph.colours)
    origins = sorted((node - first for node in nodes if node >= first), key=edges.__getitem__)
    ordered = tuple(edges[n] for n in origins)
    return Renumbered(ordered, vertices, origins, automorphisms // multiplicities(ordered))


def _walks(matrices: Ints) -> Ints:
    """Order the vertices depth first along the heaviest edges, so that cycles read 0, 1, 2, …"""
    weights = matrices.astype(np.int64)
    count, size, _ = weights.shape
    colours, each = diagonal(weights).copy(), np.arange(count)
    diagonal(weights)[:] = 0
    # No count of edges reaches 2^16, so these compare as tuples do.
    heaviest = np.maximum(weights.max(axis=2) - colours, 0)
    ranks = colours << 32 | weights.sum(axis=2) << 16 | heaviest
    pulls = weights << 16 | weights.transpose(0, 2, 1)
    unmet, times = np.count_nonzero(pulls, axis=2), np.zeros((count, size), np.intp)
    walks = np.empty((count, size), np.intp)
    for step in range(size):
        walks[:, step] = new = ranks.argmax(axis=1)
        times[each, new] = step + 1
        unmet -= pulls[each, new] > 0
        latest = (times * (unmet > 0)).argmax(axis=1)
        ranks = pulls[each, latest] * (times == 0)
    return walks
