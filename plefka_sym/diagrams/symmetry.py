"""What the automorphisms of one diagram do to some of its vertices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from plefka_sym.diagrams.numbering import Edges


def symmetries(
    edges: Edges, colours: Sequence[Hashable], chosen: Sequence[int]
) -> Iterator[tuple[int, ...]]:
    """Yield each image of the chosen vertices under the automorphisms that keep the colours.

    The edges are pairs, whose direction is ignored. The search maps one vertex at a time.
    """
    size = len(colours)
    counts = [[0] * size for _ in colours]
    for u, w in edges:
        counts[w][u] = counts[u][w] = counts[u][w] + 1
    kinds = [(colour, *sorted(row)) for colour, row in zip(colours, counts, strict=True)]
    alike = defaultdict(list)
    for u, kind in enumerate(kinds):
        alike[kind].append(u)
    if all(len(alike[kinds[u]]) == 1 for u in chosen):
        yield tuple(chosen)
        return
    order = [*chosen, *(u for u in range(size) if u not in chosen)]

    def extended(images: tuple[int, ...], length: int) -> Iterator[tuple[int, ...]]:
        if len(images) == length:
            yield images
            return
        u = order[len(images)]
        wanted = [counts[u][x] for x in order[: len(images)]]
        for w in alike[kinds[u]]:
            if w not in images and [counts[w][x] for x in images] == wanted:
                yield from extended((*images, w), length)

    for images in extended((), len(chosen)):
        if [*images] == [*chosen] or any(extended(images, size)):
            yield images
