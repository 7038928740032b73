"""The circuit count, which decides how a diagram behaves on a rotationally invariant matrix.

Pair the edge ends at every vertex (in a directed diagram, incoming with outgoing ends), and the
edges fall into closed circuits. The mean of a product of entries is a sum over these pairings of a
kernel that depends on the circuits' lengths alone, and is of order N^(circuits − edges).

Pairings are never listed. Ends are joined two at a time, and what is left is a multiset of
*strands* (tail, head, length), on which the count is memoised.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from plefka_sym.diagrams import DiagramLike, Edge, as_diagram
from plefka_sym.diagrams.diagram import Diagram
from plefka_sym.errors import InputError

Lengths: TypeAlias = tuple[int, ...]
_Strands: TypeAlias = tuple[tuple[int, int, int], ...]


class Scaling(NamedTuple):
    """How a diagram's value, (1/N) × its sum over distinct indices, behaves as N grows.

    Attributes
    ----------
    power : int or None
        The mean is of order N^power; None if it is exactly 0 at every N.
    leading : dict
        Maps circuit lengths, in edges and in decreasing order, to their number of pairings. The
        mean tends to N^power Σ count ∏ c_length. For a bipartite diagram of r rows and k edges it
        tends to N^power α^(r − k/2) Σ count ∏ Γ_(length/2).
    rms_power : Fraction
        The root mean square is of order N^rms_power, for a generic spectrum.
    """

    power: int | None
    leading: dict[Lengths, int]
    rms_power: Fraction


def scaling(diagram: DiagramLike, kind: str | None = None) -> Scaling:
    """Return a diagram's powers of N, and the leading coefficient of its mean.

    With V vertices, k edges and at most P circuits, the mean's power is V − 1 − k + P.

    Examples
    --------
    >>> scaling([(0, 1), (1, 2), (2, 0)])
    Scaling(power=0, leading={(3,): 1}, rms_power=Fraction(0, 1))
    >>> scaling([(0, 1)] * 4)
    Scaling(power=-1, leading={(2, 2): 3}, rms_power=Fraction(-1, 1))
    >>> scaling([(0, 1)] * 3)
    Scaling(power=None, leading={}, rms_power=Fraction(-3, 2))
    """
    graph = as_diagram(diagram, kind)
    limit = 15 if graph.vertices <= 4 else 12
    if (cycles := graph.order - graph.vertices + 1) > limit:
        raise InputError(
            f"a diagram on {graph.vertices} vertices may have at most {limit} independent cycles "
            f"(edges − vertices + 1) for its circuits to be counted, not {cycles}"
        )
    directed, base = graph.kind == "directed", graph.vertices - 1 - graph.order
    counts = count_circuits(graph.edges, directed)
    most = max(map(len, counts), default=0)
    leading = {lengths: count for lengths, count in counts.items() if len(lengths) == most}
    strands, uneven = _strands(graph.edges, directed, 0)
    mirrored = _mirrored_score(strands, uneven, directed)
    return Scaling(base + most if counts else None, leading, base + Fraction(mirrored, 2))


def count_circuits(edges: Iterable[Edge], directed: bool = False) -> dict[Lengths, int]:
    """Count the pairings of a multigraph, connected or not, by the lengths of their circuits.

    The result is empty unless the multigraph is Eulerian.

    Examples
    --------
    >>> count_circuits([(0, 1)] * 4)
    {(2, 2): 3, (4,): 6}
    """
    strands, uneven = _strands(edges, directed, 1)
    return {} if uneven else dict(sorted(_count(strands, directed).items()))


def excess(edges: Iterable[Edge], directed: bool) -> dict[int, int]:
    """Return what keeps each vertex from being Eulerian: degree mod 2, or out minus in."""
    balance: Counter[int] = Counter()
    for tail, head in edges:
        balance[tail] += 1
        balance[head] -= 1
    return {vertex: value if directed else value % 2 for vertex, value in balance.items()}


def _strands(edges: Iterable[Edge], directed: bool, length: int) -> tuple[_Strands, frozenset[int]]:
    """Return the edges as strands, and the vertices that are not Eulerian.

    Vertices are renumbered by rising degree, which is the order that branches least.
    """
    pairs = list(edges)
    degrees = Counter(vertex for pair in pairs for vertex in pair)
    place = {vertex: n for n, vertex in enumerate(sorted(degrees, key=degrees.__getitem__))}
    uneven = frozenset(place[vertex] for vertex, value in excess(pairs, directed).items() if value)
    return _sorted(((place[i], place[j], length) for i, j in pairs), directed), uneven


def _sorted(strands: Iterable[tuple[int, int, int]], directed: bool) -> _Strands:
    return tuple(sorted((a, b, n) if directed or a <= b else (b, a, n) for a, b, n in strands))


def _joins(
    strands: _Strands, vertex: int, directed: bool
) -> Iterator[tuple[int, Lengths, _Strands]]:
    """Join one end at ``vertex`` to each other end there: yield (ways, closed circuit, rest)."""
    first = next(s for s in strands if s[1] == vertex or (s[0] == vertex and not directed))
    rest = list(strands)
    rest.remove(first)
    start, length = first[0] + first[1] - vertex, first[2]
    if start == vertex:
        yield 1, (length,), tuple(rest)
    for other, copies in Counter(rest).items():
        if ends := (other[0] == vertex) + (other[1] == vertex and not directed):
            left = [*rest, (start, other[0] + other[1] - vertex, length + other[2])]
            left.remove(other)
            yield ends * copies, (), _sorted(left, directed)


@lru_cache(maxsize=2**17)
def _count(strands: _Strands, directed: bool) -> Counter[Lengths]:
    if not strands:
        return Counter({(): 1})
    total: Counter[Lengths] = Counter()
    for ways, closed, left in _joins(strands, strands[0][0], directed):
        for lengths, count in _count(left, directed).items():
            total[tuple(sorted(lengths + closed, reverse=True))] += ways * count
    return total


@lru_cache(maxsize=2**17)
def _mirrored_score(strands: _Strands, shared: frozenset[int], directed: bool) -> int:
    """Return the most circuits, less shared vertices, that two glued copies can have.

    A circuit that crosses between the copies takes a path in each, so no gluing scores above the
    average of the two in which either copy faces its own mirror image. There a closed circuit
    counts twice, and a path between shared vertices once. A vertex that is not Eulerian must be
    shared, and one with only two ends gains nothing by it.
    """
    ends = [vertex for strand in strands for vertex in strand[:2] if vertex not in shared]
    if not ends:
        return sum(1 + (tail == head) for tail, head, _ in strands) - len(shared)
    vertex = min(ends)
    scores = [
        2 * len(closed) + _mirrored_score(left, shared, directed)
        for _, closed, left in _joins(strands, vertex, directed)
    ]
    if ends.count(vertex) > 2:
        scores.append(_mirrored_score(strands, shared | {vertex}, directed))
    return max(scores)


def survives(diagram: Diagram) -> bool:
    """Whether a term of Φ is kept at large N. The single edge always is, because m depends on J."""
    is_even = not any(degree % 2 for degree in diagram.degrees)
    return diagram.order == 1 or (is_even and scaling(diagram).power == 0)
