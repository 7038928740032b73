"""Plain lists of edges: their parts, their loose ends, and the ways to split them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TypeVar

from plefka_sym.diagrams.numbering import Edges

Item = TypeVar("Item")


def cycle_edges(length: int) -> Edges:
    """Return the edges of a simple cycle, in their order around it."""
    return tuple((u, (u + 1) % length) for u in range(length))


def simple_edges(edges: Edges) -> Edges:
    """Return each pair of neighbours once."""
    return tuple(sorted({(min(edge), max(edge)) for edge in edges}))


@lru_cache(maxsize=1 << 14)
def has_leaf(edges: Edges) -> bool:
    """Whether some vertex has just one edge."""
    return 1 in Counter(vertex for edge in edges for vertex in edge).values()


def connected_sets(edges: Iterable[Iterable[int]]) -> list[set[int]]:
    """Return the vertices of each connected part."""
    parts: list[set[int]] = []
    for edge in map(set, edges):
        met = [x for x in parts if not x.isdisjoint(edge)]
        parts = [*(x for x in parts if x not in met), edge.union(*met)]
    return parts


def is_connected(edges: Iterable[Iterable[int]]) -> bool:
    """Whether a path joins every two vertices."""
    return len(connected_sets(edges)) <= 1


def is_closed(edges: Edges) -> bool:
    """Whether a graph is connected and has no leaf, as any with a weight is, but for one edge."""
    return not has_leaf(edges) and is_connected(edges)


def subsets(items: Sequence[Item]) -> list[tuple[tuple[Item, ...], tuple[Item, ...], int]]:
    """Split a sorted multiset into a part and the rest.

    Each split comes once, with the number of ways to make it when equal items are told apart.
    """
    splits: list[tuple[tuple[Item, ...], tuple[Item, ...], int]] = [((), (), 1)]
    for item, n in Counter(items).items():
        shares = [((item,) * k, (item,) * (n - k), math.comb(n, k)) for k in range(n + 1)]
        splits = [(p + x, q + y, ways * more) for p, q, ways in splits for x, y, more in shares]
    return splits


def first_blocks(items: Sequence[Item]) -> Iterator[tuple[tuple[Item, ...], tuple[Item, ...], int]]:
    """Yield the :func:`subsets` whose part holds the first item."""
    return (((items[0], *part), rest, ways) for part, rest, ways in subsets(items[1:]))
