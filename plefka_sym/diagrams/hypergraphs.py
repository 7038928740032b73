"""Many-body diagrams: their catalogue, and how a vertex's removal sorts its legs."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from plefka_sym.diagrams.canonical import canonical_forms
from plefka_sym.diagrams.diagram import Diagram
from plefka_sym.diagrams.edges import connected_sets
from plefka_sym.diagrams.numbering import (
    Edges,
    Incidence,
    incidence_matrices,
    relabelled_incidences,
)
from plefka_sym.diagrams.rows import as_keys

Classes = tuple[tuple[int, ...], ...]
"""A vertex's legs, in classes. A leg is named by the number of its edge."""
_PARENTS_AT_ONCE = 256
"""Each has hundreds of children: enough to fill NumPy's stacks, and few enough for the memory."""


def leg_classes(edges: Edges, vertex: int) -> Classes:
    """Sort a vertex's legs by the part that they lead to once the vertex is removed."""
    legs = tuple(n for n, edge in enumerate(edges) if vertex in edge)
    if len(legs) == 1:
        return (legs,)
    parts = connected_sets(set(edge) - {vertex} for edge in edges)
    return tuple(sorted(tuple(n for n in legs if not part.isdisjoint(edges[n])) for part in parts))


def enumerate_hypergraphs(order: int, bodies: tuple[int, ...]) -> list[Diagram]:
    """List the connected diagrams of ``order`` interactions, whose sizes are among ``bodies``.

    Examples
    --------
    >>> [str(diagram) for diagram in enumerate_hypergraphs(2, (3,))]
    ['0-1-2,0-3-4', '0-1-2,0-1-3', '0-1-2,0-1-2']
    """
    diagrams = [
        Diagram.known(form.edges, "symmetric", form.automorphisms)
        if max(map(len, form.edges)) > 2
        else Diagram(form.edges)
        for form in relabelled_incidences(_connected(order, bodies))
    ]
    return sorted(diagrams, key=lambda x: (sum(x.degrees), -x.vertices, x.edges))


@cache
def _connected(order: int, bodies: tuple[int, ...]) -> list[Incidence]:
    """Grow each hypergraph of the order before in every way, and keep one of each shape."""
    parents = _connected(order - 1, bodies) if order > 1 else [Incidence((), 0, [])]
    found: dict[bytes, Incidence] = {}
    for start in range(0, len(parents), _PARENTS_AT_ONCE):
        grown = [
            x
            for parent in parents[start : start + _PARENTS_AT_ONCE]
            for x in _grown(parent, bodies)
        ]
        for places, matrices in incidence_matrices(grown):
            keys = as_keys(canonical_forms(matrices).matrices).tolist()
            found.update(zip(keys, map(grown.__getitem__, places), strict=True))
    return list(found.values())


def _grown(parent: Incidence, bodies: tuple[int, ...]) -> Iterator[Incidence]:
    """Add one interaction. Vertices in the same edges are interchangeable, so go in order."""
    edges, size = parent.edges, parent.vertices
    twins = defaultdict(list)
    for u in range(size):
        twins[tuple(u in edge for edge in edges)].append(u)
    before = {u: w for group in twins.values() for w, u in itertools.pairwise(group)}
    for count in range(bool(edges), min(max(bodies), size) + 1):
        for old in itertools.combinations(range(size), count):
            if all(before.get(u, u) in old for u in old):
                for total in (size + p - count for p in bodies if p >= count):
                    yield Incidence((*edges, (*old, *range(size, total))), total, [0] * total)
