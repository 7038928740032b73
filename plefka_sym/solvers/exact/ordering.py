"""Orders in which to sum out a graph's sites, from SciPy's heuristics for sparse matrices."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plefka_sym.matrices import Array, Matrix

# In operations of a matrix product.
PER_SITE, _PER_ENTRY = 5e6, 600
MOST_ENTRIES = 1 << 27
"""In one table: 1 GB. The messages that are kept may have three times as many in all."""
_SEARCH_SHARE = 0.1
"""More orders are tried while that costs less than this share of using the best so far."""


class Order(NamedTuple):
    """The sites in the order of their elimination, and the work that it takes."""

    sites: list[int]
    cost: float
    entries: float
    """In all the tables together."""


_NO_ORDER = Order([], math.inf, math.inf)


def best_order(graph: Matrix, states: Array, factors: int, budget: float) -> Order:
    """Return the cheapest order that was found; its cost is infinite if none fits the budget."""
    # Where factors outnumber the pairs that they join, each table is a sum of many large ones.
    each_entry = _PER_ENTRY * max(1, 2 * factors / max(graph.nnz, 1))
    best, size = _NO_ORDER, len(states)
    neighbours = np.split(graph.indices, graph.indptr[1:-1])
    each = (size + 50) * PER_SITE / 8  # What it takes to make an order and to cost it.
    for count, sites in enumerate(_orders(graph), 1):
        best = min(
            best,
            _costed(sites, neighbours, states.tolist(), each_entry, min(budget, best.cost)),
            key=lambda x: x.cost,
        )
        if count > 1 and (
            count * each > _SEARCH_SHARE * min(best.cost, budget) or (count > 8 and not best.sites)
        ):
            break
    return best


def _orders(graph: Matrix) -> Iterator[Array]:
    """Yield a sweep across the graph, and then orders of minimum degree with ties broken anew."""
    import scipy.sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import spilu

    yield reverse_cuthill_mckee(graph, symmetric_mode=True)
    size, rng = graph.shape[0], np.random.default_rng(0)
    dominant = scipy.sparse.csr_array(graph + 2.0 * size * scipy.sparse.eye_array(size))
    for _ in range(100):
        names = rng.permutation(size)
        # A factorisation that drops every entry costs nothing beyond its ordering.
        factor = spilu(
            dominant[names][:, names].tocsc(), drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A"
        )
        yield names[np.argsort(factor.perm_c)]


def _costed(
    order: Array, neighbours: list[Array], states: list[int], each_entry: float, limit: float
) -> Order:
    """Add up the tables that an order makes, and give up once they cost more than the limit."""
    ranks, sites = np.argsort(order), order.tolist()
    passed: dict[int, set[int]] = {}
    entries, kept = 0.0, 0.0
    for rank, site in enumerate(sites):
        scope = {x for x in ranks[neighbours[site]].tolist() if x > rank}
        scope |= passed.pop(rank, set()) - {rank}
        message = math.prod(states[sites[x]] for x in scope)
        if message * states[site] > MOST_ENTRIES:
            return _NO_ORDER
        entries, kept = entries + message * states[site], kept + message
        if kept > 3 * MOST_ENTRIES or each_entry * entries + PER_SITE * len(sites) > limit:
            return _NO_ORDER
        if scope:
            passed.setdefault(min(scope), set()).update(scope)
    return Order(sites, each_entry * entries + PER_SITE * len(sites), entries)
