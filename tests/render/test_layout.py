"""The geometry of the drawings, measured without the layout's own measures."""

import itertools
import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest

import plefka_sym as ps
from plefka_sym.render.layout import CLEARANCE, Layout, layout
from plefka_sym.render.layout.geometry import arc


def traced(drawn, count=18):
    """Points along each edge, by de Casteljau's rule."""
    t = np.linspace(0, 1, count) ** 1.01
    points = drawn.curves[:, :, None]
    for _ in range(3):
        points = (1 - t) * points[:, :-1] + t * points[:, 1:]
    return points[:, 0]


def has_crossing(drawn):
    lines = traced(drawn)
    a, b = lines[:, :-1].reshape(-1, 1), lines[:, 1:].reshape(-1, 1)
    sides = ((b - a).conj() * (a.T - a)).imag * ((b - a).conj() * (b.T - a)).imag
    straddles = sides < -1e-20
    edge = np.repeat(np.arange(len(lines)), lines.shape[1] - 1)
    apart = np.min([abs(x - y.T) for x in (a, b) for y in (a, b)], axis=0) > 1e-9
    return bool(np.any(straddles & straddles.T & apart & (edge[:, None] != edge)))


def clearance(drawn):
    lines = traced(drawn, 60)
    to_edges = [
        abs(line - z).min()
        for edge, line in zip(drawn.edges, lines, strict=True)
        for vertex, z in drawn.points.items()
        if vertex not in edge
    ]
    between = [abs(a - b) for a, b in itertools.combinations(drawn.points.values(), 2)]
    return min(to_edges + between)


def check(diagram, widest):
    drawn = layout(diagram)
    ends = [[drawn.points[u] for u in edge] for edge in diagram.edges]
    assert np.allclose(drawn.curves[:, [0, 3]], ends), diagram
    assert clearance(drawn) >= 0.98 * CLEARANCE, diagram
    # Any drawing has clearance if it is large enough, so the size is bounded too.
    assert abs(drawn.corners[:, None] - drawn.corners).max() < widest, diagram
    if has_crossing(drawn):
        assert not nx.is_planar(nx.Graph(diagram.edges)), diagram
    middles = traced(drawn, 3)[:, 1]
    for m, n in itertools.combinations(range(diagram.order), 2):
        if set(diagram.edges[m]) == set(diagram.edges[n]):
            assert abs(middles[m] - middles[n]) > 0.1, diagram


def test_the_measures_see_a_bad_drawing():
    points = {0: 0j, 1: 1 + 0j, 2: 1 + 1j, 3: 0.05j + 0.3}
    edges = ((0, 2), (1, 3), (0, 1))
    curves = np.array([arc(points[i], points[j], 0) for i, j in edges])
    assert clearance(Layout(points, edges, curves)) < 0.06
    assert not has_crossing(Layout(points, edges, curves))
    curves[1] = arc(1, 1j, 0)
    assert has_crossing(Layout(points, edges, curves))


@pytest.mark.parametrize("order", range(1, 9))
def test_every_diagram_is_clear_and_has_no_crossing(order):
    for diagram in ps.enumerate_diagrams(order):
        check(diagram, widest=5)


@pytest.mark.parametrize(("kind", "order"), [("bipartite", 6), ("directed", 4)])
def test_so_are_the_other_kinds(kind, order):
    for diagram in ps.enumerate_diagrams(order, kind=kind):
        check(diagram, widest=5)


def test_so_are_larger_diagrams():
    rng = random.Random(0)
    graphs = [
        nx.complete_graph(5),
        nx.complete_bipartite_graph(3, 3),
        nx.complete_bipartite_graph(2, 6),
        nx.dodecahedral_graph(),
        nx.windmill_graph(7, 3),
        nx.balanced_tree(2, 4),
    ]
    lists = [list(graph.edges) for graph in graphs] + [[(0, 1)] * 16]
    for size in rng.choices(range(5, 13), k=30):
        edges = [(rng.randrange(i), i) for i in range(1, size)]
        edges += [rng.sample(range(size), 2) for _ in range(4)]
        lists.append(edges + rng.choices(edges, k=3))
    for edges in lists:
        check(ps.Diagram(edges), widest=15)


@pytest.mark.parametrize("order", range(3, 10))
def test_a_cactus_is_regular_polygons_that_hang_outward(order):
    for diagram in ps.enumerate_diagrams(order, "cactus"):
        points = layout(diagram).points
        discs = []
        for block in diagram.blocks:
            corners = np.array([points[u] for u in set().union(*block)])
            assert np.ptp(abs(corners - corners.mean())) < 1e-9
            assert np.ptp([abs(points[i] - points[j]) for i, j in block]) < 1e-9
            discs.append((corners.mean(), abs(corners[0] - corners.mean())))
        for (a, r), (b, s) in itertools.combinations(discs, 2):
            assert abs(a - b) > max(r, s)


def test_parallel_edges_are_symmetric_about_their_chord():
    for diagram in ps.enumerate_diagrams(6):
        drawn = layout(diagram)
        a, b, c, d = drawn.curves.T
        bulges = (((b + c) / 2 - a) / (d - a)).imag
        for edge in Counter(diagram.edges):
            fan = np.sort(bulges[[x == edge for x in diagram.edges]])
            assert np.allclose(fan, -fan[::-1])
