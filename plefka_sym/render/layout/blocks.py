"""The layout of one block: a polygon with chords, paths stacked between two poles, or Tutte's."""

from __future__ import annotations

import cmath
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import networkx as nx
import numpy as np

from plefka_sym.diagrams import Edge, Edges
from plefka_sym.diagrams.edges import simple_edges
from plefka_sym.render.layout.geometry import Layout, arc
from plefka_sym.render.layout.relaxing import relaxed

_CYCLES_LISTED, _CYCLES_TRIED, _RIMS_KEPT = 200, 16, 4


class _Plan(NamedTuple):
    """Points for the vertices, and which of them lie on the outside."""

    points: dict[int, complex]
    rim: Sequence[int]


def block_layout(edges: Edges, cuts: frozenset[int], anchor: int | None) -> Layout:
    """Lay out a block, without crossings if it is planar.

    The ``anchor``, by which it hangs, is on the outside, and so are as many ``cuts`` as possible.
    """

    def merit(option: tuple[Layout, Sequence[int]]) -> tuple[int, int, float]:
        drawn, rim = option
        ease = drawn.ease * len(rim) ** 0.5
        return -drawn.crossings(drawn), len(cuts.intersection(rim)), round(ease, 6)

    options = [(fanned(x.points, edges), x.rim) for x in _plans(simple_edges(edges), cuts, anchor)]
    return (max(options, key=merit) if len(options) > 1 else options[0])[0]


@lru_cache(maxsize=1 << 12)
def _plans(pairs: Edges, cuts: frozenset[int], anchor: int | None) -> list[_Plan]:
    """List the placements of a simple graph's vertices that are worth comparing."""
    graph = nx.Graph(pairs)
    if len(pairs) == 1:
        return [_Plan(_polygon(pairs[0]), pairs[0])]
    cycles = list(itertools.islice(nx.simple_cycles(graph), _CYCLES_LISTED))
    is_planar, embedding = nx.check_planarity(graph)
    if not is_planar:
        longest = sorted(cycles, key=len, reverse=True)[:_RIMS_KEPT]
        rims = [_completed(graph, cycle) for cycle in longest]
        return [_Plan(_polygon(rim), rim) for rim in rims]

    def ranked(rims: list[list[int]]) -> list[list[int]]:
        usable = (_from_least(rim) for rim in rims if anchor is None or anchor in rim)
        return sorted(usable, key=lambda rim: (-len(cuts.intersection(rim)), -len(rim), rim))

    # A face of any embedding can always be the outside; a longer cycle only may be.
    tried = ranked(cycles)[:_CYCLES_TRIED] + ranked(_faces(embedding))[:_RIMS_KEPT]
    discs = ((rim, _faces_within(graph, rim)) for rim in dict.fromkeys(map(tuple, tried)))
    plans = [plan for plan in _stacked(graph) if anchor is None or anchor in plan.rim]
    for rim, faces in itertools.islice((x for x in discs if x[1]), _RIMS_KEPT):
        if len(rim) == len(graph):
            return [_Plan(_polygon(rim), rim)]
        taut, loose = (_tutte(graph, rim, faces, pull) for pull in (1e-9, 1))
        plans += [taut] * _is_spread(taut) + [_Plan(relaxed(loose.points, pairs, rim, 40), rim)]
    return plans


def _polygon(rim: Sequence[int]) -> dict[int, complex]:
    """Put vertices clockwise on a regular polygon of side 1."""
    step = 2 * math.pi / len(rim)
    return {u: cmath.rect(0.5 / math.sin(step / 2), -n * step) for n, u in enumerate(rim)}


def _from_least(cycle: list[int]) -> list[int]:
    """Read a cycle from its least vertex, towards the lesser neighbour."""
    n = cycle.index(min(cycle))
    return min(cycle[n:] + cycle[:n], cycle[n::-1] + cycle[:n:-1])


def _completed(graph: nx.Graph, cycle: list[int]) -> list[int]:
    """Insert each vertex that a cycle misses after one of its neighbours."""
    rim = _from_least(cycle)
    for known, vertex in nx.bfs_edges(graph, rim[0]):
        if vertex not in rim:
            rim.insert(rim.index(known) + 1, vertex)
    return rim


def _faces(embedding: nx.PlanarEmbedding) -> list[list[int]]:
    seen: set[Edge] = set()
    return [embedding.traverse_face(*x, seen) for x in sorted(embedding.edges) if x not in seen]


def _faces_within(graph: nx.Graph, rim: Sequence[int]) -> list[list[int]]:
    """Return the faces when all of the graph is drawn inside a cycle; none if it cannot be.

    A hub (−1), joined to the cycle's vertices and the middles of its edges, fills the outside.
    """
    closed = graph.copy()
    for n, (u, w) in enumerate(itertools.pairwise([*rim, rim[0]]), 2):
        closed.remove_edge(u, w)
        closed.add_edges_from([(u, -n), (-n, w), (-1, u), (-1, -n)])
    is_planar, embedding = nx.check_planarity(closed)
    faces = _faces(embedding) if is_planar else []
    return [[u for u in face if u >= 0] for face in faces if -1 not in face]


def _tutte(graph: nx.Graph, rim: Sequence[int], faces: list[list[int]], pull: float) -> _Plan:
    """Pin the rim to a regular polygon, and put each other vertex at the mean of its neighbours.

    The centre of each face counts as a neighbour of weight ``pull``. That triangulates the disc, so
    no edges cross (Tutte 1963, Floater 2003), even where two vertices would disconnect the graph.
    """
    vertices = [*rim, *(u for u in graph if u not in rim)]
    weights = nx.to_numpy_array(graph, vertices)
    for face in faces:
        around = [vertices.index(u) for u in face]
        weights[np.ix_(around, around)] += pull / len(face)
    laplacian, n = np.diag(weights.sum(axis=1)) - weights, len(rim)
    pinned = list(_polygon(rim).values())
    free = np.linalg.solve(laplacian[n:, n:], weights[n:, :n] @ pinned)
    return _Plan(dict(zip(vertices, pinned + free.tolist(), strict=True)), rim)


def _is_spread(plan: _Plan) -> bool:
    """Whether no two vertices have fallen together."""
    pairs = itertools.combinations(plan.points.values(), 2)
    return all(abs(a - b) > 1e-3 for a, b in pairs)


def _stacked(graph: nx.Graph) -> Iterator[_Plan]:
    """If the graph is paths between two poles, yield their stack, with the longest outermost."""
    poles = [u for u, degree in graph.degree() if degree > 2]
    if len(poles) != 2:
        return
    paths = sorted(nx.all_simple_paths(graph, *poles), key=lambda path: (len(path), path))
    stack = paths[1::2][::-1] + paths[::2]
    middle = stack.index(paths[0]) if len(paths[0]) == 2 else (len(stack) - 1) / 2
    span = max(0.8 * (len(paths[-1]) - 1), 0.45 * len(paths))
    points = {poles[0]: 0j, poles[1]: complex(span)}
    for level, path in enumerate(stack):
        for n, u in enumerate(path[1:-1], 1):
            points[u] = complex(span * n / (len(path) - 1), 0.55 * (level - middle))
    yield _Plan(points, stack[0] + stack[-1][1:-1])


def fanned(points: dict[int, complex], edges: Edges) -> Layout:
    """Draw the edges, with parallel ones as symmetric arcs, as wide as their neighbours allow."""
    counts = Counter(map(_pair, edges))
    steps = {pair: _fan_step(points, counts, pair) for pair, n in counts.items() if n > 1}

    def drawn(openness: float) -> Layout:
        curves = []
        for n, (i, j) in enumerate(edges):
            pair = _pair((i, j))
            place = sum(_pair(edge) == pair for edge in edges[:n]) - (counts[pair] - 1) / 2
            angle = openness * steps.get(pair, 0) * place * (1 if i < j else -1)
            curves.append(arc(points[i], points[j], -angle))
        return Layout(points, edges, np.array(curves))

    best = drawn(1)
    for openness in 0.6 ** np.arange(1, 8 if steps else 0):
        # An arc may still run into a part of the drawing that it shares no vertex with.
        narrower = drawn(openness)
        if not best.crossings(best) and narrower.room < 1.2 * best.room:
            break
        if narrower.room > best.room or narrower.crossings(narrower) < best.crossings(best):
            best = narrower
    return best


def _fan_step(points: dict[int, complex], counts: Counter[Edge], pair: Edge) -> float:
    """Return the angle between successive arcs of one fan."""
    n = counts[pair]
    step = math.radians(
        min(200 / (n + 0.4), 165 / (n - 1)) if len(counts) == 1 else 150 / (n + 0.6)
    )
    for other, m in counts.items():
        if len(shared := set(pair) & set(other)) == 1:
            (u,) = shared
            mine, theirs = (points[sum(x) - u] - points[u] for x in (pair, other))
            step = min(step, abs(cmath.phase(mine / theirs)) / ((n + m) / 2 - 0.45))
    return step


def _pair(edge: Edge) -> Edge:
    return min(edge), max(edge)
