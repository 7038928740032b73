"""Blocks joined along the block-cut tree, then turned upright and scaled."""

from __future__ import annotations

import cmath
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import networkx as nx
import numpy as np

from plefka_sym.diagrams import Diagram, Edges
from plefka_sym.diagrams.edges import simple_edges
from plefka_sym.render.layout.blocks import block_layout, fanned
from plefka_sym.render.layout.geometry import Layout
from plefka_sym.render.layout.relaxing import relaxed

CLEARANCE = 0.3
"""No vertex is nearer than this to another's edge, in units of a lone edge's length."""

_EASE = 0.16  # Room over size that is comfortable, times the square root of the order.
_GAP = math.radians(18)  # The least angle between two blocks at a cut vertex, if there is room.


@lru_cache(maxsize=1 << 12)
def layout(diagram: Diagram) -> Layout:
    """Lay out a diagram, centred on 0. Nothing is random, so it is the same on every run.

    Cycles are regular polygons, parallel edges are symmetric arcs, and blocks hang outward from
    their cut vertices. A planar diagram has no crossing. Where the blocks at one vertex need more
    than a full turn, as six triangles do, they are narrowed to fit, and a large diagram whose
    blocks crowd each other is bent until it is legible.

    Examples
    --------
    >>> triangle = layout(Diagram([(0, 1), (1, 2), (2, 0)]))
    >>> [f"{z:z.2f}" for z in triangle.points.values()]
    ['0.00+0.43j', '0.50-0.43j', '-0.50-0.43j']
    """
    if not diagram.edges:
        return Layout({0: 0j}, (), np.zeros((0, 4), complex))
    whole = _upright(_roomy(diagram))
    low, high = (complex(f(whole.ink.real), f(whole.ink.imag)) for f in (np.min, np.max))
    # Large diagrams are drawn with shorter edges, as far as the clearance allows.
    bulk = max(1, (high - low).imag, (high - low).real / 2)
    scale = max(bulk**-0.4, 1.02 * CLEARANCE / whole.room)
    whole = whole.mapped(-(low + high) / 2, scale)
    order = sorted(range(diagram.order), key=whole.edges.__getitem__)
    return Layout(dict(sorted(whole.points.items())), diagram.edges, whole.curves[order])


def _roomy(diagram: Diagram) -> Layout:
    """Join the blocks. If cramped, let them branch more narrowly or, failing that, bend."""
    enough = _EASE / diagram.order**0.5
    tries = []
    for spread in (1, 0.65, 0.4, 0.25):
        tries.append(_joined(diagram, spread))
        if tries[-1].ease > enough or len(diagram.blocks) == 1:
            break
    best = max(tries, key=lambda drawn: round(drawn.ease / enough, 6))
    if best.ease > enough / 2:
        return best
    points = relaxed(best.points, simple_edges(diagram.edges), (), 600)
    bent = fanned(points, diagram.edges)
    return bent if bent.ease > 1.5 * best.ease else best


def _joined(diagram: Diagram, spread: float) -> Layout:
    """Start from the largest, most central block, and hang the others on breadth first."""
    members = {block: set(itertools.chain(*block)) for block in diagram.blocks}
    shared = Counter(itertools.chain(*members.values()))
    cuts = {block: frozenset(u for u in x if shared[u] > 1) for block, x in members.items()}
    remoteness = nx.eccentricity(nx.Graph(diagram.edges)) if len(members) > 1 else Counter()

    def rank(block: Edges) -> tuple[int, int]:
        return -len(members[block]), sum(remoteness[u] for u in members[block])

    root, *waiting = sorted(members, key=rank)
    whole = block_layout(root, cuts[root], None)
    queue = sorted(cuts[root])
    for vertex in queue:
        here = [block for block in waiting if vertex in members[block]]
        waiting = [block for block in waiting if block not in here]
        # The heaviest goes in the middle, where it has the most room.
        here.sort(key=lambda block: (-len(cuts[block]), -len(block)))
        here = here[1::2][::-1] + here[::2]
        whole = _hung(whole, vertex, [block_layout(x, cuts[x], vertex) for x in here], spread)
        queue += [u for block in here for u in sorted(cuts[block] - {vertex})]
    return whole


def _hung(whole: Layout, vertex: int, blocks: list[Layout], widest: float) -> Layout:
    """Add blocks at a vertex, as large and as evenly spread as they can be without a collision."""
    wanted = min(0.42, whole.room, *(block.room for block in blocks))
    best, most = whole, -math.inf
    for scale in 0.8 ** np.arange(80):
        if scale * wanted < most:
            break
        for spread in (1, 0.8, 0.6, 0.4):
            trial, crossings = whole, 0
            for block in _around(whole, vertex, blocks, scale, spread * widest):
                crossings += trial.crossings(block)
                trial |= block
            merit = -crossings or trial.room
            if merit >= 0.999 * wanted:
                return trial
            if merit > most + 1e-6:
                best, most = trial, merit
    return best


def _around(
    whole: Layout, vertex: int, blocks: list[Layout], scale: float, spread: float
) -> Iterator[Layout]:
    """Yield the blocks side by side, in the widest free angle at a vertex."""
    direction, free = whole.opening(vertex)
    backs, outsides = np.array([block.opening(vertex) for block in blocks]).T
    widths = 2 * np.pi - outsides
    allowed = max(free - _GAP * (len(blocks) + 1), free / 2)
    fitted = widths * min(1, allowed / max(widths.sum(), 1e-9))
    gap = spread * (free - fitted.sum()) / (len(blocks) + 1)
    ends = np.cumsum(fitted + gap)
    headings = direction + ends - (fitted + gap + ends[-1]) / 2
    for block, back, width, fit, heading in zip(
        blocks, backs, widths, fitted, headings, strict=True
    ):
        squeeze = _slope(fit) / _slope(width) if fit < width - 1e-9 else 1
        ahead = block.mapped(-block.points[vertex], -cmath.rect(scale, -back))
        yield ahead.mapped(0, cmath.rect(1, heading), squeeze).mapped(whole.points[vertex])


def _slope(width: float) -> float:
    """Return the slope of the sides of a wedge around the real axis."""
    return math.tan(min(width, math.radians(176)) / 2)


def _upright(drawn: Layout) -> Layout:
    """Turn a drawing to show its mirror symmetry, wide rather than tall, and on its base."""
    ink = drawn.ink - drawn.ink.mean()
    corners = ink[: len(drawn.points)]
    chords = (corners[:12, None] - corners[:12]).ravel()
    chords = chords[abs(chords) > 1e-9]
    turns = np.concatenate([chords, 1j * chords]).conj() / abs(np.tile(chords, 2))
    turns = turns[np.unique(turns.round(6) + 0, return_index=True)[1]]
    turned = turns[:, None] * ink
    cost = np.ptp(turned.imag, axis=1) / abs(ink).max()
    # A mirror through the centre makes the odd moments across it vanish.
    x, y = turned.real, turned.imag
    for across, along, bonus in ((x, y, 0.7), (y, x, 0.55)):
        odd = np.stack([across * along, across**3, across * along**2, across**3 * along])
        cost -= bonus * (abs(odd.sum(axis=2)).max(axis=0) < 1e-6)
    edges = np.outer(turns, drawn.curves[:, 3] - drawn.curves[:, 0])
    level, plumb = abs(edges.imag) < 1e-6, abs(edges.real) < 1e-6
    cost -= 0.25 * (level | plumb).any(axis=1) + 0.45 * level.mean(axis=1)
    cost -= 0.01 * np.sign((y.max(axis=1) + y.min(axis=1)).round(6))
    first = turned[:, list(drawn.points).index(0)]
    cost += 1e-4 * (0.5 * first.real - first.imag)
    turn = turns[np.argmin(cost.round(7))]
    drawn = drawn.mapped(0, turn)
    is_backward = (drawn.points[1] - drawn.points[0]).real < -1e-6
    return drawn.mapped(0, -1, -1) if is_backward else drawn  # The indices read left to right.
