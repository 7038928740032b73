"""The immutable :class:`Diagram`, and its classes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from plefka_sym.diagrams.canonical import canonical_forms
from plefka_sym.diagrams.rows import Ints
from plefka_sym.errors import InputError, one_of

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

    from plefka_sym.render.drawing import Labels

Edge: TypeAlias = tuple[int, int]
Edges: TypeAlias = tuple[Edge, ...]
DiagramLike: TypeAlias = "Diagram | Iterable[Sequence[Any]]"

KINDS = ("symmetric", "bipartite", "directed")
CLASSES = ("eulerian", "strongly_irreducible", "cactus", "simple_cycle")
MAX_EDGES = 100


@dataclass(frozen=True, init=False, repr=False)
class Diagram:
    """A connected multigraph without loops: one edge for each factor of the coupling.

    The vertices are renumbered canonically, so isomorphic diagrams are equal.

    Parameters
    ----------
    edges
        Pairs of vertices, or text such as ``"0-1,1-2"``; repeat a pair for parallel edges.
        No edge at all gives one vertex.
    kind
        ``"symmetric"``; ``"bipartite"``, where each edge is (row, column) and rows and columns
        are numbered in one sequence; or ``"directed"``, where (i, j) stands for a complex J_ij.

    Examples
    --------
    >>> square = Diagram([(0, 2), (2, 1), (1, 3), (3, 0)])
    >>> square.edges, square.automorphisms, square.is_simple_cycle
    (((0, 1), (0, 3), (1, 2), (2, 3)), 8, True)
    """

    edges: Edges
    kind: str
    automorphisms: int = field(compare=False)
    """The number of vertex permutations that keep the diagram; parallel edges do not count."""

    def __init__(self, edges: DiagramLike, kind: str | None = None) -> None:
        diagram, _ = numbered(edges, kind)
        self.__dict__.update(diagram.__dict__)

    @classmethod
    def from_networkx(cls, graph: nx.Graph, kind: str | None = None) -> Diagram:
        """Build a diagram from a networkx graph; the inverse of :meth:`to_networkx`.

        Without ``kind``, a directed graph gives a directed diagram, and one whose nodes all have
        the attribute ``bipartite`` (0 for a row, 1 for a column) gives a bipartite one.
        """
        sides = dict(graph.nodes(data="bipartite"))
        edges = list(graph.edges())
        if len(sides) > 1 and any(degree == 0 for _, degree in graph.degree()):
            raise InputError("a diagram must be connected, but this graph has an isolated node")
        if kind in (None, "bipartite") and None not in sides.values():
            if alike := [edge for edge in edges if sides[edge[0]] == sides[edge[1]]]:
                raise InputError(f"the edge {alike[0]} joins two nodes of one side")
            return cls([sorted(edge, key=sides.__getitem__) for edge in edges], "bipartite")
        return cls(edges, kind or ("directed" if graph.is_directed() else "symmetric"))

    def to_networkx(self) -> nx.MultiGraph:
        """Return a new multigraph: directed for a directed diagram, two-coloured if bipartite."""
        import networkx as nx

        graph = nx.MultiDiGraph() if self.kind == "directed" else nx.MultiGraph()
        graph.add_nodes_from(range(self.vertices))
        graph.add_edges_from(self.edges)
        if self.kind == "bipartite":
            nx.set_node_attributes(graph, dict(enumerate(self.sides)), "bipartite")
        return graph

    def draw(self, ax: Axes | None = None, *, labels: Labels = False) -> Axes:
        """Draw on matplotlib axes, or on a new figure, and return the axes.

        ``labels`` is True for the indices of the printed formulas, or a text for each vertex.
        """
        from plefka_sym.render.drawing import drawing

        return drawing(self, labels).draw(ax)

    def to_tikz(self, *, labels: Labels = False) -> str:
        """Return a ``tikzpicture`` that needs no TikZ library, and can stand in a formula."""
        from plefka_sym.render.drawing import drawing

        return drawing(self, labels).to_latex()

    def to_svg(self, *, labels: Labels = False) -> str:
        """Return the drawing as SVG, black on a transparent ground."""
        from plefka_sym.render.drawing import drawing

        return drawing(self, labels).to_svg()

    def _repr_svg_(self) -> str:
        from plefka_sym.render.drawing import drawing

        return drawing(self).to_svg(paper=True)

    @property
    def order(self) -> int:
        """The number of edges, which is the power of β."""
        return len(self.edges)

    @property
    def vertices(self) -> int:
        """The number of vertices, which are numbered from 0."""
        return len(self.degrees)

    @cached_property
    def degrees(self) -> tuple[int, ...]:
        """The number of edge ends at each vertex."""
        ends = Counter(vertex for edge in self.edges for vertex in edge)
        return tuple(ends[vertex] for vertex in range(max(len(ends), 1)))

    @cached_property
    def sides(self) -> tuple[int, ...]:
        """For each vertex, 1 if it is a column of a bipartite diagram, and otherwise 0."""
        columns = {column for _, column in self.edges} if self.kind == "bipartite" else set()
        return tuple(int(vertex in columns) for vertex in range(self.vertices))

    @cached_property
    def blocks(self) -> tuple[Edges, ...]:
        """The edges of each maximal part that has no cut vertex, in this diagram's numbering."""
        import networkx as nx

        parts = nx.biconnected_components(nx.Graph(self.edges))
        return tuple(sorted(tuple(e for e in self.edges if part.issuperset(e)) for part in parts))

    @cached_property
    def is_eulerian(self) -> bool:
        """Whether every degree is even or, if directed, in-degree equals out-degree."""
        import networkx as nx

        return bool(nx.is_eulerian(self.to_networkx()))

    @property
    def is_strongly_irreducible(self) -> bool:
        """Whether no vertex's removal disconnects the diagram. The single edge counts."""
        return len(self.blocks) == 1

    @property
    def is_cactus(self) -> bool:
        """Whether every block is a simple cycle, which follows the arrows if there are any."""
        cycles = all(len(block) == len(set().union(*block)) for block in self.blocks)
        return cycles and self.order > 0 and self.is_eulerian

    @property
    def is_simple_cycle(self) -> bool:
        """Whether the diagram is one cycle. The double edge counts."""
        return self.is_strongly_irreducible and self.is_cactus

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of all the classes that the diagram belongs to."""
        return tuple(name for name in CLASSES if getattr(self, f"is_{name}"))

    @property
    def category(self) -> str:
        """The narrowest description of the diagram, in the paper's words."""
        if self.order <= 1:
            return "edge" if self.order else "vertex"
        if self.is_cactus:
            return "simple cycle" if self.is_simple_cycle else "cactus"
        parity = "Eulerian" if self.is_eulerian else "non-Eulerian"
        return (
            f"{parity}, {'strongly irreducible' if self.is_strongly_irreducible else 'reducible'}"
        )

    def __str__(self) -> str:
        return ",".join(f"{i}-{j}" for i, j in self.edges)

    def __repr__(self) -> str:
        kind = "" if self.kind == "symmetric" else f", kind={self.kind!r}"
        return f"Diagram({list(self.edges)}{kind})"


def as_diagram(diagram: DiagramLike, kind: str | None = None) -> Diagram:
    """Return a diagram as it is, or read an edge list as a diagram of this kind."""
    return numbered(diagram, kind)[0]


def numbered(edges: DiagramLike, kind: str | None = None) -> tuple[Diagram, tuple[Any, ...]]:
    """Return the diagram, and the caller's name for each of its vertices."""
    if isinstance(edges, Diagram):
        if kind not in (None, edges.kind):
            raise InputError(f"a {kind} diagram is needed here, and this one is {edges.kind}")
        return edges, tuple(range(edges.vertices))
    kind = one_of(kind or "symmetric", KINDS, "kind")
    pairs = _pairs(edges, kind)
    names = _depth_first(pairs)
    place = {name: n for n, name in enumerate(names)}
    if stray := [i for i, _ in pairs if i not in place]:
        raise InputError(
            f"a diagram must be connected, but no path joins vertex {names[0]} to {stray[0]}"
        )
    diagram, labels = _canonical(tuple((place[i], place[j]) for i, j in pairs), kind)
    return diagram, tuple(names[label] for label in labels)


def class_test(only: str | Callable[[Diagram], bool]) -> Callable[[Diagram], bool]:
    """Turn the name of a class into a predicate; a predicate passes through."""
    if callable(only):
        return only
    name = only.lower().replace("-", "_").replace(" ", "_") if isinstance(only, str) else only
    attribute = f"is_{one_of(name, CLASSES, 'class')}"
    return lambda diagram: bool(getattr(diagram, attribute))


def adjacency(edges: Ints, size: int, kind: str) -> Ints:
    """Turn a (count, order, 2) stack of edge lists into a stack of adjacency matrices."""
    cells = (np.arange(len(edges))[:, None] * size + edges[..., 0]) * size + edges[..., 1]
    counts = np.bincount(cells.ravel(), minlength=len(edges) * size * size)
    matrices = counts.astype(np.uint8).reshape(-1, size, size)
    return matrices + matrices.transpose(0, 2, 1) if kind == "symmetric" else matrices


def diagrams_of(matrices: Ints, kind: str) -> list[tuple[Diagram, list[int]]]:
    """Return each connected matrix's diagram, and the matrix row behind each of its vertices."""
    result = []
    for edges, origins, automorphisms in relabelled(matrices, kind):
        diagram = object.__new__(Diagram)
        diagram.__dict__.update(edges=edges, kind=kind, automorphisms=automorphisms)
        result.append((diagram, origins))
    return result


def relabelled(matrices: Ints, kind: str) -> Iterator[tuple[Edges, list[int], int]]:
    """Yield each graph's canonical edges, the row behind each vertex, and its automorphisms.

    The diagonal holds colours, and vertex 0 has the highest.
    """
    forms = canonical_forms(matrices, directed=kind != "symmetric")
    for matrix, labels, automorphisms in zip(*(x.tolist() for x in forms), strict=True):
        walk = _walk(matrix)
        edges = [
            (i, j)
            for i, u in enumerate(walk)
            for j, w in enumerate(walk)
            if matrix[u][w] and (i < j or (i > j and kind != "symmetric"))
            for _ in range(matrix[u][w])
        ]
        yield tuple(edges), [labels[u] for u in walk], automorphisms


def _walk(matrix: list[list[int]]) -> list[int]:
    """Order the vertices depth first along the heaviest edges, so that cycles read 0, 1, 2, …"""
    left = set(range(len(matrix)))
    path = [max(left, key=lambda u: (matrix[u][u], sum(matrix[u]), max(matrix[u]), -u))]
    walk = path.copy()
    left.remove(path[0])
    while left:
        u = path[-1]
        steps = [(matrix[u][w], matrix[w][u], -w) for w in left if matrix[u][w] or matrix[w][u]]
        if steps:
            path.append(-max(steps)[2])
            walk.append(path[-1])
            left.remove(path[-1])
        else:
            path.pop()
    return walk


@lru_cache(maxsize=1 << 14)
def _canonical(edges: Edges, kind: str) -> tuple[Diagram, list[int]]:
    array = np.array(edges, np.intp).reshape(1, -1, 2)
    return diagrams_of(adjacency(array, array.max(initial=0) + 1, kind), kind)[0]


def _pairs(edges: Iterable[Sequence[Any]], kind: str) -> list[tuple[Hashable, Hashable]]:
    """Check an edge list, or its text such as 0-1,1-2, and return it as a list of pairs."""
    if isinstance(edges, str):
        items = re.findall(r"[^\s,]+", re.sub(r"\s*-\s*", "-", edges)) or [""]
        if bad := [x for x in items if not re.fullmatch(r"[0-9]{1,9}-[0-9]{1,9}", x)]:
            raise InputError(f"{bad[0]!r:.40} is not an edge; write them as 0-1,0-1,1-2,2-0")
        edges = [[*map(int, item.split("-"))] for item in items]
    try:
        pairs = [(i, j) for i, j in edges]
        tails, heads = {i for i, _ in pairs}, {j for _, j in pairs}
    except (TypeError, ValueError):
        raise InputError(
            f"edges must be pairs of vertices, such as [(0, 1), (1, 2)], not {edges!r:.60}"
        ) from None
    if len(pairs) > MAX_EDGES:
        raise InputError(f"a diagram has at most {MAX_EDGES} edges, and this one has {len(pairs)}")
    if kind == "bipartite" and (both := tails & heads):
        raise InputError(
            f"vertex {both.pop()} is both a row and a column; write each edge as (row, column), "
            "and number rows and columns in one sequence"
        )
    for i, j in pairs:
        if i == j:
            raise InputError(f"the edge ({i}, {j}) is a loop; an edge joins two distinct vertices")
    return pairs


def is_connected(edges: Sequence[tuple[Hashable, Hashable]]) -> bool:
    """Whether a path joins every two vertices of an edge list."""
    return len(_depth_first(edges)) == max(len(set().union(*edges)), 1)


def _depth_first(pairs: Sequence[tuple[Hashable, Hashable]]) -> list[Hashable]:
    """List the vertices that can be reached from the first one, a whole branch at a time.

    That keeps identical branches in one order, which lets the canonical search merge them.
    """
    reached: list[Hashable] = []
    waiting = [pairs[0][0] if pairs else 0]
    while waiting:
        if (vertex := waiting.pop()) not in reached:
            reached.append(vertex)
            waiting += [end for pair in pairs if vertex in pair for end in pair]
    return reached
