"""Skeletons: diagrams with no vertex of degree 2 between two distinct neighbours.

Every diagram without a bridge is a skeleton with some edges stretched into paths. Graphs here are
stacks of symmetric adjacency matrices, with each vertex's colour on the diagonal.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from plefka_sym.diagrams.catalogue import distinct
from plefka_sym.diagrams.rows import Ints, diagonal, slices

Stacks = Mapping[int, Ints]
"""Graphs of one order, stacked by their number of vertices."""

DOUBLE_EDGE = np.array([[[0, 2], [2, 0]]], np.uint8)


def links(graphs: Ints) -> Ints:
    """Return the adjacency matrices without their colours."""
    result = graphs.copy()
    diagonal(result)[:] = 0
    return result


def degrees(graphs: Ints) -> Ints:
    """Return the degree of each vertex."""
    result: Ints = np.einsum("bij->bi", graphs) - diagonal(graphs)
    return result


def edge_lists(graphs: Ints) -> Ints:
    """List the edges (i < j) of graphs of one order, sorted, so parallel ones are neighbours."""
    pairs = np.column_stack(np.triu_indices(graphs.shape[1], 1))
    counts = graphs[:, pairs[:, 0], pairs[:, 1]]
    index = np.repeat(np.tile(np.arange(len(pairs)), len(graphs)), counts.ravel())
    result: Ints = pairs[index].reshape(len(graphs), -1, 2)
    return result


def shorten(graphs: Ints) -> tuple[Ints, Ints]:
    """Replace each path by an edge. Return the skeletons, and a mask of the vertices removed."""
    result = links(graphs)
    removed = np.zeros(graphs.shape[:2], bool)
    thin = degrees(graphs) == 2
    last = graphs.shape[1] - 1
    for vertex in range(last + 1):
        graph = np.flatnonzero(thin[:, vertex])
        row = result.reshape(-1, last + 1).take(graph * (last + 1) + vertex, axis=0)
        i, k = row.argmax(axis=1), last - row[:, ::-1].argmax(axis=1)
        graph, i, k = (x[i != k] for x in (graph, i, k))
        for one, other in ((i, k), (k, i)):
            result[graph, one, other] += 1
            result[graph, one, vertex] = result[graph, vertex, one] = 0
        removed[graph, vertex] = True
    diagonal(result)[:] = diagonal(graphs)
    return result, removed


def weakest_attachments(graphs: Ints) -> Ints:
    """For each vertex, the fewest edges that tie it to one of the parts that its removal leaves.

    The result is 255 at a vertex whose removal leaves one part, and 0 somewhere in a graph that
    is not connected.
    """
    size = graphs.shape[1]
    bits = (1 << np.arange(size, dtype=np.uint64)).astype(np.min_scalar_type((1 << size) - 1))
    edges = np.ascontiguousarray(links(graphs).transpose(1, 2, 0))
    neighbours = np.einsum("ijb,j->ib", edges > 0, bits) | bits[:, None]
    # Warshall's closure on bit masks: reach[u, w] is what w reaches when u is taken out.
    reach = neighbours[None] & ~bits[:, None, None]
    for via in range(size):
        reach |= (reach >> via & 1) * reach[:, via, None]
    ties = np.zeros(reach.shape, np.uint8)
    for end in range(size):
        ties += (reach >> end & 1).astype(np.uint8) * edges[:, end, None]
    ties[(reach | bits[:, None, None]) == bits.sum()] = 255
    ties[range(size), range(size)] = 255
    result: Ints = ties.min(axis=1).T
    return result


def parent_batches(
    lower: Mapping[int, Stacks], order: int, size: int
) -> Iterator[tuple[Ints, int]]:
    """Cut the growth of one order into batches of parents, each with the edges that it lacks."""
    for missing in (1, 2, 3):
        for graphs in lower.get(order - missing, {}).values():
            for part in slices(np.full(len(graphs), order * (order + 1) // 4), size):
                yield graphs[part], missing


def grow(parents: Ints, missing: int, *, cut_vertices: bool) -> list[Ints]:
    """Return the skeletons that one more ear makes from ``parents``, with ``missing`` more edges.

    The ear is an edge whose ends are old vertices or new ones in the middle of old edges or, with
    ``cut_vertices``, a pendant double edge. Every bridgeless graph has an ear decomposition
    (Robbins 1939), with open ears only if it has no cut vertex (Whitney 1932), so all skeletons
    arise in this way from the double edge. Most can spare a parallel edge, and to save repeats
    those are grown only by putting one back.
    """
    anywhere = np.arange(parents.shape[1])
    new = np.array([len(anywhere)])
    if missing == 1:
        grown = [_joined(parents, *np.triu_indices(len(anywhere), 1))]
    elif missing == 2:
        grown = [_joined(_split(parents), anywhere, new)]
    else:
        grown = [_joined(_split(_split(parents)), new, new + 1)]
    if cut_vertices and missing == 2:
        grown.append(_joined(_widened(parents), anywhere, new, times=2))
    if cut_vertices and missing == 3:
        grown.append(_joined(_widened(_split(parents)), new, new + 1, times=2))
    grown = [graphs[~_can_spare_an_edge(graphs, 2 + cut_vertices)] for graphs in grown]
    grown = [graphs[~shorten(graphs)[1].any(axis=1)] for graphs in grown]
    if missing == 1:
        grown = [np.concatenate([*grown, _thickened(parents)])]
    return [*map(distinct, grown)]


def two_colourings(graphs: Ints, spare: int) -> Ints:
    """Colour the skeletons in each way that ``spare`` more vertices can make bipartite."""
    size = graphs.shape[1]
    colours = (np.arange(1 << size)[:, None] >> np.arange(size) & 1).astype(np.uint8)
    alike = (colours[:, :, None] == colours[:, None, :]).astype(np.float32)
    clashes = np.tensordot(graphs.astype(np.float32), alike, ((1, 2), (1, 2))) / 2
    graph, colouring = np.nonzero(clashes <= spare)
    result = graphs[graph]
    diagonal(result)[:] = colours[colouring]
    # A vertex of degree 2 is pendant. On a bipartite cycle it can sit next to its anchor.
    clashing = np.einsum("bij,bij->bi", links(result), alike[colouring]) > 0
    return distinct(result[~(clashing & (degrees(result) == 2)).any(axis=1)])


def _can_spare_an_edge(graphs: Ints, thickness: int) -> Ints:
    """Mark the graphs with a bundle this thick, whose ends keep three edges without one of it."""
    is_rich = degrees(graphs) > 3
    spare = np.einsum("bij,bj->bi", graphs >= thickness, is_rich)
    return np.asarray(np.einsum("bi,bi->b", spare, is_rich))


def _thickened(graphs: Ints) -> Ints:
    """Add an edge beside an old one, in every way."""
    graph, i, k = np.nonzero(np.triu(graphs, 1))
    result, each = graphs[graph], np.arange(len(graph))
    result[each, i, k] = result[each, k, i] = result[each, i, k] + 1
    return np.asarray(result)


def _widened(graphs: Ints) -> Ints:
    return np.pad(graphs, ((0, 0), (0, 1), (0, 1)))


def _split(graphs: Ints) -> Ints:
    """Put a new last vertex on one edge, in every way."""
    graph, i, k = np.nonzero(np.triu(graphs, 1))
    result, each = _widened(graphs)[graph], np.arange(len(graph))
    for one, other in ((i, k), (k, i)):
        result[each, one, other] -= 1
        result[each, one, -1] = result[each, -1, one] = 1
    return result


def _joined(graphs: Ints, first: Ints, second: Ints, times: int = 1) -> Ints:
    """Add an edge between ``first[n]`` and ``second[n]``, for each n in turn, to every graph."""
    size = graphs.shape[1]
    added = np.zeros((len(first), size, size), np.uint8)
    each = np.arange(len(first))
    added[each, first, second] = added[each, second, first] = times
    result: Ints = (graphs[:, None] + added).reshape(-1, size, size)
    return result
