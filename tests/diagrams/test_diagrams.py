"""Diagrams and the catalogue, against networkx and published counts."""

import dataclasses
import itertools
import math
import random

import networkx as nx
import numpy as np
import pytest

import plefka_sym as ps
from plefka_sym.diagrams import canonical, rows
from plefka_sym.diagrams.symmetry import symmetries


def counts(orders, *args, **options):
    return [len(ps.enumerate_diagrams(k, *args, **options)) for k in orders]


def test_published_counts():
    assert counts(range(10)) == [1, 1, 2, 5, 12, 33, 103, 333, 1183, 4442]  # OEIS A076864
    assert counts(range(9), kind="bipartite") == [1, 1, 3, 6, 17, 40, 125, 354, 1159]  # A007718
    assert counts(range(1, 10), "strongly_irreducible") == [
        1,
        1,
        2,
        3,
        6,
        14,
        32,
        90,
        279,
    ]  # A010357


def test_classes_match_nauty():
    assert counts(range(1, 10), "eulerian") == [0, 1, 1, 3, 3, 10, 15, 44, 89]
    assert counts(range(1, 10), "cactus") == [0, 1, 1, 2, 2, 5, 6, 14, 22]
    assert counts(range(1, 8), "simple cycle") == [0, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_directed_diagrams_account_for_every_labelled_graph(order):
    for size in range(2, order + 2):
        arcs = itertools.permutations(range(size), 2)
        graphs = map(nx.Graph, itertools.combinations_with_replacement(arcs, order))
        labelled = sum(len(graph) == size and nx.is_connected(graph) for graph in graphs)
        listed = [d for d in ps.enumerate_diagrams(order, kind="directed") if d.vertices == size]
        assert sum(math.factorial(size) // d.automorphisms for d in listed) == labelled


def oriented(diagram):
    return (nx.MultiGraph if diagram.kind == "symmetric" else nx.MultiDiGraph)(diagram.edges)


@pytest.mark.parametrize(("kind", "order"), [("symmetric", 6), ("bipartite", 6), ("directed", 4)])
def test_the_canonical_key_agrees_with_networkx(kind, order):
    rng, diagrams = random.Random(0), ps.enumerate_diagrams(order, kind=kind)
    for one, other in itertools.combinations(diagrams, 2):
        if sorted(one.degrees) == sorted(other.degrees):
            assert not nx.is_isomorphic(oriented(one), oriented(other))
    for diagram in diagrams:
        graph = oriented(diagram)
        assert diagram.automorphisms == sum(1 for _ in nx.vf2pp_all_isomorphisms(graph, graph))
        names = rng.sample(range(50), diagram.vertices)
        edges = rng.sample([(names[i], names[j]) for i, j in diagram.edges], order)
        assert ps.Diagram(edges, kind).edges == diagram.edges
        assert ps.Diagram.from_networkx(diagram.to_networkx()) == diagram


@pytest.mark.parametrize(
    ("graph", "automorphisms"),
    [
        (nx.petersen_graph(), 120),
        (nx.frucht_graph(), 1),
        (nx.heawood_graph(), 336),
        (nx.complete_bipartite_graph(5, 5), 2 * 120**2),
        (nx.star_graph(30), math.factorial(30)),
        (
            nx.Graph(
                [(n, n + 1) for n in range(80) if n % 4]
                + [(0, n) for n in range(1, 81) if n % 4 < 2]
            ),
            2**20 * math.factorial(20),
        ),
        (nx.balanced_tree(3, 3), 6**13),
        (nx.windmill_graph(12, 3), 2**12 * math.factorial(12)),
        (nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4)), 1152),
    ],
)
def test_symmetric_graphs_that_refinement_cannot_split(graph, automorphisms):
    diagram = ps.Diagram.from_networkx(graph, "symmetric")
    assert diagram.automorphisms == automorphisms
    assert ps.Diagram(random.Random(1).sample(list(graph.edges), diagram.order)) == diagram


def test_a_hash_collision_changes_nothing(monkeypatch):
    monkeypatch.setattr(rows, "scramble", np.zeros_like)
    monkeypatch.setattr(canonical, "scramble", np.zeros_like)
    assert counts(range(6), kind="bipartite") == [1, 1, 3, 6, 17, 40]
    data = np.array([[1, 2], [2, 1], [1, 2]])
    first, inverse = rows.unique_rows(data)
    assert len(first) == 2
    assert (data[first[inverse]] == data).all()


def test_directed_classes_follow_the_arrows():
    assert ps.Diagram([(0, 1), (1, 2), (2, 0)], "directed").is_simple_cycle
    assert ps.Diagram([(0, 1), (1, 2), (0, 2)], "directed").classes == ("strongly_irreducible",)
    assert not ps.Diagram([(0, 1), (0, 1), (1, 2), (1, 2)], "directed").is_cactus


def test_blocks_keep_parallel_edges():
    diagram = ps.Diagram([(0, 1)] * 3 + [(1, 2), (2, 3), (3, 1), (3, 4)])
    assert sorted(map(len, diagram.blocks)) == [1, 3, 3]


def test_a_diagram_is_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        ps.Diagram([(0, 1)]).edges = ()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ps.Diagram([(0, 1), (1, 1)]), "loop"),
        (lambda: ps.Diagram([(0, 1), (2, 3)]), "connected"),
        (lambda: ps.Diagram([(0, 1, 2)], "directed"), "pairs"),
        (lambda: ps.Diagram(3), "pairs"),
        (lambda: ps.Diagram([(0, 1), (1, 2)], "bipartite"), "both a row and a column"),
        (lambda: ps.Diagram([(0, 1)], "hermitian"), "unknown kind"),
        (lambda: ps.Diagram([(0, 1)] * 300), "at most"),
        (lambda: ps.enumerate_diagrams(3, "planar"), "unknown class"),
        (lambda: ps.enumerate_diagrams(20), "about .* diagrams"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ps.InputError, match=cause):
        call()


def test_the_classes_are_those_of_the_blocks():
    pairs = ps.enumerate_diagrams(7) + ps.enumerate_diagrams(5, kind="directed")
    for diagram in pairs + ps.enumerate_diagrams(4, bodies=[2, 3]):
        blocks = diagram.blocks
        assert diagram.is_strongly_irreducible == (len(blocks) == 1)
        cycles = all(len(block) == len(set().union(*block)) for block in blocks)
        assert diagram.is_cactus == (cycles and diagram.is_eulerian and not diagram.is_many_body)


def test_symmetries_are_the_images_of_every_automorphism():
    for diagram in ps.enumerate_diagrams(6):
        size, edges = diagram.vertices, sorted(diagram.edges)
        every = [
            image
            for image in itertools.permutations(range(size))
            if sorted(tuple(sorted((image[u], image[w]))) for u, w in edges) == edges
        ]
        found = symmetries(diagram.edges, [0] * size, (1, 0))
        assert sorted(found) == sorted({(x[1], x[0]) for x in every})


@pytest.mark.parametrize("width", [1, 3, 8, 13])
def test_rows_are_told_apart_even_if_all_hashes_collide(width, monkeypatch):
    table = np.random.default_rng(width).integers(0, 2, (300, width), np.uint8)
    for _ in range(2):
        first, inverse = rows.unique_rows(table)
        assert sorted(first) == sorted(np.unique(table, axis=0, return_index=True)[1])
        assert (table[first][inverse] == table).all()
        monkeypatch.setattr(rows, "_ODD", (0, 0))
