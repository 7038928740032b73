"""The fast route to the weights: Dyson's equation for the covariance, one diagram at a time.

Write W_G for the weight of G times the factorials of its multiplicities, an integer polynomial.
Since ∂Φ/∂J_ij = m_i m_j + Cov(x_i, x_j), the weight W_G is the coefficient X(G − e; i, j, 1) of
G without an edge e = ij in that covariance. The covariance is minus the inverse Hessian of Φ, so

    X(A; i, j, c) = Σ_{S ∋ j} Σ_{k ∈ S} Σ_b  X(A − S; i, k, b) · ∂/∂θ_{j,c} ∂W_S/∂μ_{k,b},

where X(A; i, j, c) is the coefficient of A in Cov(y_i, T_c at j), S runs over the sets of A's
edges, and θ and μ are a statistic's tilt and its mean.

X(A; i, k, 1) with i ≠ k is again a weight, that of A plus the edge ik. Any other X is stored as
the weight of A plus a *probe*: one more vertex, with one edge to i and b edges to k. A vertex of
degree 2 on a path only multiplies W by its variance, so only skeletons are computed and stored.
Every step works on a whole stack of graphs.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from plefka_sym.diagrams.canonical import canonical_forms
from plefka_sym.diagrams.rows import (
    Ints,
    as_keys,
    diagonal,
    groups,
    paired,
    permuted,
    slices,
    spread,
    unique_rows,
)
from plefka_sym.diagrams.skeletons import degrees, links, shorten, weakest_attachments
from plefka_sym.series.theory import Theory
from plefka_sym.sites.laurent import Laurent, monomial
from plefka_sym.sites.spins import Spins
from plefka_sym.weights.dyson.packed import Monomials, Polynomials, SiteMap, exact_product
from plefka_sym.weights.dyson.splits import splits

PROBE = 2
"""The colour of a probe. Colours 0 and 1 are the spin families of rows and columns."""
_MEAN, _VARIANCE = 0, 1
_PAIRS_AT_ONCE = 1 << 15
"""The products of this many pairs of monomials stay in the processor's cache."""


@dataclass(frozen=True)
class Sites:
    """The spin family of each colour, and the variables that weights up to a degree need."""

    families: tuple[Spins, ...]
    degree: int

    @classmethod
    def of(cls, theory: Theory, degree: int) -> Sites:
        """Take the families of a theory that the recursion serves."""
        return cls(tuple(x for x in theory.families if isinstance(x, Spins)), degree)

    @cached_property
    def variables(self) -> list[tuple[str, ...]]:
        """The names of each family's variables."""
        return [family.variables(self.degree) for family in self.families]

    @property
    def width(self) -> int:
        """The number of powers stored for a site: an even number, which copies fastest."""
        return -(-max(map(len, self.variables)) // 2) * 2

    @property
    def has_cut_vertices(self) -> bool:
        """Whether a diagram with a cut vertex can have a weight."""
        return not all(family.is_determined(self.families) for family in self.families)

    def may_count(self, graphs: Ints) -> Ints:
        """Mark the graphs whose weight is not known to vanish.

        A part that hangs from one vertex by n edges acts on that site as a polynomial of degree n,
        which the multipliers absorb if n moments are fixed; and whatever n, if those moments
        determine the marginal. A site that is always symmetric has no weight of odd degree.
        """
        absorbed = np.full(PROBE + 1, 254)
        even = np.zeros(PROBE + 1, np.uint8)
        for colour, family in enumerate(self.families):
            even[colour] = family.is_even
            if not family.is_determined(self.families):
                absorbed[colour] = family.fixed
        colours, degree = diagonal(graphs), degrees(graphs)
        odd = (even[colours] & degree & (degree > 1)).any(axis=1)
        return np.asarray(~odd & (weakest_attachments(graphs) > absorbed[colours]).all(axis=1))


class Table(NamedTuple):
    """Known weights, each under the bytes of its skeleton's canonical matrix."""

    ids: dict[bytes, int]
    weights: Polynomials

    def extended(self, others: Iterable[Table]) -> Table:
        """Return this table followed by the new entries of some others, taken one at a time."""
        ids = self.ids.copy()

        def parts() -> Iterator[Polynomials]:
            yield self.weights
            for other in others:
                new = [(key, n) for key, n in other.ids.items() if key not in ids]
                ids.update((key, n) for n, (key, _) in enumerate(new, len(ids)))
                chosen = np.array([n for _, n in new], np.intp)
                yield other.weights if len(new) == len(other.ids) else other.weights.take(chosen)

        return Table(ids, Polynomials.joined(parts()))


class Found(NamedTuple):
    """The weights of a stack of graphs, as references to their skeletons'."""

    ids: Ints
    """The skeleton's number in the tables, or −1 if the weight vanishes."""
    places: Ints
    """Each vertex's place in the skeleton, or −1."""
    on_path: Ints
    """Whether a vertex was removed from a path, and so contributes its variance."""

    def take(self, index: Ints) -> Found:
        """Return the entries at ``index``."""
        return Found(*(field.take(index, axis=0) for field in self))


class Recursion:
    """Computes weights from a ``known`` table, which it never changes, into a ``new`` one."""

    def __init__(self, sites: Sites, known: Table | None = None) -> None:
        self.sites = sites
        self.new = Table({}, Polynomials.empty(sites.width))
        self.known = known or self.new

    def find(self, graphs: Ints) -> Found:
        """Look up graphs without leaves, or single edges, computing the weights that are missing.

        Isolated vertices are ignored.
        """
        first, inverse = unique_rows(graphs)
        skeletons, on_path = shorten(graphs.take(first, axis=0))
        present = degrees(skeletons) > 0
        ids, places = np.full(len(first), -1), np.full(present.shape, -1, np.int8)
        for size, rows in groups(present.sum(axis=1)):
            vertices = np.nonzero(present[rows])[1].reshape(-1, size)
            compact = permuted(skeletons.take(rows, axis=0), vertices)
            distinct, copy = unique_rows(compact)
            forms = canonical_forms(compact.take(distinct, axis=0))
            ids[rows] = self._ids(forms.matrices)[copy]
            places[rows[:, None], vertices] = np.argsort(forms.labels, axis=1).take(copy, axis=0)
        ids[self._lengths(ids) == 0] = -1
        return Found(ids, places, on_path).take(inverse)

    def monomials(self, found: Found) -> Monomials:
        """Unpack non-zero weights onto the vertices of their graphs."""
        offset, ids = len(self.known.weights), found.ids
        old, new = np.flatnonzero(ids < offset), np.flatnonzero(ids >= offset)
        terms = self.known.weights.placed(ids[old], found.places[old])
        if len(new):
            more = self.new.weights.placed(ids[new] - offset, found.places[new])
            owner = np.concatenate([old[terms.owner], new[more.owner]])
            order = np.argsort(owner, kind="stable")
            rest = (np.concatenate(pair)[order] for pair in zip(terms[1:], more[1:], strict=True))
            terms = Monomials(owner[order], *rest)
        terms.powers[:, :, _VARIANCE] += found.on_path.take(terms.owner, axis=0)
        return terms

    def compute(self, skeletons: Ints) -> None:
        """Add the weights of distinct canonical skeletons, all with the same numbers of edges."""
        count, size, _ = skeletons.shape
        order = int(degrees(skeletons[:1]).sum()) // 2
        if order <= 2:
            powers = np.zeros((count, size, self.sites.width), np.int8)
            powers[:, :, _MEAN if order == 1 else _VARIANCE] = diagonal(skeletons) != PROBE
            parts = [Monomials(np.arange(count), powers, np.ones(count, np.int64))]
        else:
            parts = self._dyson(skeletons)
        terms = Monomials(*map(np.concatenate, zip(*parts, strict=True)))
        ids = {key: n for n, key in enumerate(as_keys(skeletons).tolist())}
        self.new = self.new.extended([Table(ids, Polynomials.of(terms, count))])

    def _ids(self, skeletons: Ints) -> Ints:
        """Number canonical skeletons in the tables, or with −1 if they are known to vanish."""
        keys = as_keys(skeletons).tolist()
        ids = np.fromiter(map(self.known.ids.get, keys, itertools.repeat(-1)), np.intp, len(keys))
        absent = np.flatnonzero(ids < 0)
        if not len(absent):
            return ids
        absent = absent[self.sites.may_count(skeletons[absent])]
        missing = {keys[n]: n for n in absent if keys[n] not in self.new.ids}
        wanted = skeletons[list(missing.values())]
        probe_ends = (degrees(wanted) * (diagonal(wanted) == PROBE)).sum(axis=1, dtype=np.intp)
        for _, rows in groups(degrees(wanted).sum(axis=1, dtype=np.intp) * 4 + probe_ends):
            self.compute(wanted[rows])
        ids[absent] = [len(self.known.ids) + self.new.ids[keys[n]] for n in absent]
        return ids

    def _lengths(self, ids: Ints) -> Ints:
        lengths = np.concatenate([self.known.weights.lengths, self.new.weights.lengths, [0]])
        return np.asarray(lengths[ids])

    def _dyson(self, skeletons: Ints) -> list[Monomials]:
        """Sum the right-hand side of the recursion, a few skeletons at a time."""
        count, size, _ = skeletons.shape
        colours = diagonal(skeletons)
        whole, i, j, c = _opened(skeletons)
        graph, parts, ways, joints = splits(whole, i, j, cut_vertices=self.sites.has_cut_vertices)
        inside = degrees(parts)
        diagonal(parts)[:] = colours.take(graph, axis=0)
        left = self.find(parts)

        # The part and the rest must each touch k with at least b edge ends.
        outside = degrees(whole).take(graph, axis=0) - inside + (np.arange(size) == i[graph, None])
        fixed = np.array([family.fixed for family in self.sites.families], np.uint8)
        highest = np.minimum(
            np.minimum(inside, outside), fixed.take(colours, mode="clip").take(graph, axis=0)
        )
        highest *= joints & (left.ids >= 0)[:, None]
        places = np.flatnonzero(highest > 0)
        which, b = spread(highest.take(places).astype(np.intp), 1)
        split, k = np.divmod(places[which], size)
        graph = graph[split]
        rests = whole.take(graph, axis=0) - parts.take(split, axis=0)
        diagonal(rests)[:] = colours.take(graph, axis=0)
        right = self.find(_closed(rests, i[graph], k, b))
        kept = np.flatnonzero(right.ids >= 0)
        right = Found(right.ids, right.places[:, :size], right.on_path[:, :size]).take(kept)
        graph, split, k, b = graph[kept], split[kept], k[kept], b[kept]
        left, j, c = left.take(split), j[graph], c[graph]

        same = k == j
        at_j = _map_number(colours[graph, j], slope=b * same, tilt=c)
        at_k = _map_number(colours[graph, k], slope=b * ~same, tilt=0 * c)
        maps = _site_maps(self.sites)
        cost = np.bincount(graph, self._lengths(left.ids) * self._lengths(right.ids), count)
        result = []
        for some in slices(cost, _PAIRS_AT_ONCE):
            rows = np.arange(*np.searchsorted(graph, (some.start, some.stop)))
            hessian = self.monomials(left.take(rows))
            scaled = exact_product(hessian.coefficients, ways[split[rows]][hessian.owner])
            hessian = maps.apply(hessian._replace(coefficients=scaled), j[rows], at_j[rows])
            hessian = maps.apply(hessian, k[rows], at_k[rows]).collected()
            result.append(_contracted(hessian, self.monomials(right.take(rows)), graph[rows]))
        return result


def _opened(skeletons: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Write each weight as X(A; i, j, c), by removing its probe or else its cheapest edge."""
    whole, each = links(skeletons), np.arange(len(skeletons))
    is_probe = diagonal(skeletons) == PROBE
    if is_probe.any():
        probe = is_probe.argmax(axis=1)
        ends = whole[each, probe]
        whole[each, probe] = whole[each, :, probe] = 0
        source = np.where(ends > 0, ends, 255).argmin(axis=1)
        return whole, source, ends.argmax(axis=1), ends.sum(axis=1, dtype=np.intp) - 1
    degree = degrees(skeletons)
    # The fewest splits come from a low degree at j, then a thin bundle, then a low degree at i.
    ranks = degree[:, :, None] * np.int16(256) + whole * np.int16(32) + degree[:, None, :]
    cost = np.where(whole > 0, ranks, 1 << 14)
    j, i = np.divmod(cost.reshape(len(each), -1).argmin(axis=1), whole.shape[1])
    whole[each, i, j] -= 1
    whole[each, j, i] -= 1
    return whole, i, j, np.ones(len(each), np.intp)


def _closed(rests: Ints, i: Ints, k: Ints, b: Ints) -> Ints:
    """Return the graph whose weight is X(rest; i, k, b): the inverse of :func:`_opened`."""
    size = rests.shape[1]
    graphs = np.zeros((len(rests), size + 1, size + 1), np.uint8)
    graphs[:, :size, :size], graphs[:, size, size] = rests, PROBE
    each, plain = np.arange(len(rests)), (b == 1) & (i != k)
    for one, other, times in ((i, np.where(plain, k, size), 1), (k, size, b * ~plain)):
        graphs[each, one, other] += np.uint8(times)
        graphs[each, other, one] += np.uint8(times)
    return graphs


def _contracted(left: Monomials, right: Monomials, graph: Ints) -> Monomials:
    """Multiply two lists of polynomials term by term, and add the products up for each graph."""
    p, q = paired(right.owner, left.owner)
    powers = left.powers.take(p, axis=0) + right.powers.take(q, axis=0)
    coefficients = exact_product(left.coefficients[p], right.coefficients[q])
    return Monomials(graph[left.owner][p], powers, coefficients).collected()


def _map_number(colour: Ints, slope: Ints, tilt: Ints) -> Ints:
    """Number the derivatives of a site: a slope and a tilt, each by a statistic or by 0."""
    return np.asarray(np.ravel_multi_index((colour, slope, tilt), (PROBE, 3, 3)))


@cache
def _site_maps(sites: Sites) -> SiteMap:
    return SiteMap(partial(_derivative, sites))


def _derivative(sites: Sites, number: int, powers: list[int]) -> list[tuple[list[int], int]]:
    colour, slope, tilt = map(int, np.unravel_index(number, (PROBE, 3, 3)))
    family = sites.families[colour]
    names = family.variables(sites.degree)
    f = Laurent([(monomial(((0, x), n) for x, n in zip(names, powers, strict=False)), 1)])
    if slope:
        f = family.curvature(f, slope, tilt) if tilt else family.slope(f, slope)
    elif tilt:
        f = family.tilt(f, tilt)
    terms = []
    for image, coefficient in f.terms.items():
        row = [0] * len(powers)
        for (_, name), power in image:
            row[names.index(name)] = power
        assert coefficient.denominator == 1, "a family's flows have integer coefficients"
        terms.append((row, int(coefficient)))
    return terms
