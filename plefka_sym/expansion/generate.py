"""``expand`` and ``weight``: the recursion, run over all skeletons or over one diagram."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from plefka_sym.batches import progress_bar, run_batches
from plefka_sym.diagrams.catalogue import estimate
from plefka_sym.diagrams.diagram import Diagram, DiagramLike, adjacency, numbered
from plefka_sym.diagrams.paths import stretched
from plefka_sym.diagrams.rows import Ints, as_keys, diagonal
from plefka_sym.diagrams.skeletons import (
    DOUBLE_EDGE,
    Stacks,
    degrees,
    grow,
    parent_batches,
    shorten,
    two_colourings,
)
from plefka_sym.errors import InputError, whole_number
from plefka_sym.expansion.expansion import Expansion
from plefka_sym.expansion.recursion import Recursion, Sites, Table
from plefka_sym.expansion.spins import SpinsLike, families
from plefka_sym.expansion.terms import Rows, Term, Weights

if TYPE_CHECKING:
    import sympy

MAX_SKELETON = 20
"""The most edges in the skeleton of one diagram that :func:`weight` takes."""
_SKELETONS_AT_ONCE = 1024
_GROWTH = 5.0  # About how many times more work, and terms, each order brings.


def expand(
    order: int,
    spins: SpinsLike = "generic",
    columns: SpinsLike | None = None,
    fix: str = "variance",
    *,
    executor: Executor | None = None,
    progress: bool = False,
) -> Expansion:
    """Generate the Plefka expansion of Φ, exactly, up to β^order.

    Φ is the Legendre transform of log Z for the weight exp(β Σ_{i<j} J_ij x_i x_j), and
    Φ_k = Σ_G (1/|Aut G|) Σ_{distinct indices} w_G ∏ J over the diagrams G with k edges
    (Maillard et al. 2019, sections 2 and 3.2).

    Parameters
    ----------
    spins
        ``"generic"`` (any prior), ``"ising"``, ``"gaussian"``, or a list of two or three values.
    columns
        Makes the model bipartite: ``spins`` sit on the rows of F, and these on its columns.
    fix
        ``"variance"`` fixes each mean, and each variance that is free; ``"mean"`` only the means.
    executor
        Runs the batches of each order. The result does not depend on it.
    progress
        Show a progress bar on stderr.

    Examples
    --------
    >>> phi = expand(4, spins="ising")
    >>> phi.counts
    [1, 1, 2, 3]
    >>> phi.terms(3)[1]
    Term(Diagram([(0, 1), (0, 1), (0, 1)]), 2*m_0*m_1*(1 - m_0**2)*(1 - m_1**2)/3)
    """
    order = whole_number(order, "the order")
    sites = Sites(families(spins, columns, fix), order)
    if order > (limit := max_order(sites)):
        raise InputError(
            f"order {order} would have {estimate(254_671, _GROWTH, order - 14)} diagrams to weigh; "
            f"the limit for these spins is order {limit}"
        )
    table = Recursion(sites).new
    counting: list[Ints] = []
    with progress_bar(progress, "Weighing", sum(_GROWTH**k for k in range(order + 1))) as advance:
        for k, stacks in enumerate(_skeletons(sites, order, executor), 1):
            total = sum(map(len, stacks))
            # Each batch takes the table with it, so an order has a bounded number of them.
            size = _SKELETONS_AT_ONCE * -(-total // (64 * _SKELETONS_AT_ONCE))
            batches = [x[n : n + size] for x in stacks for n in range(0, len(x), size)]
            results = run_batches(_weigh, ((sites, table, x) for x in batches), executor)
            new = []
            for batch, result in zip(batches, results, strict=True):
                new.append(result)
                advance(_GROWTH**k * len(batch) / total)
            table = table.extended(new)
            counting += stacks
    numbers = [np.array([table.ids[key] for key in as_keys(x).tolist()]) for x in counting]
    weights = Weights(sites, table.weights)
    return Expansion(order, weights, partial(_rows, weights, counting, numbers))


def max_order(sites: Sites) -> int:
    """The highest order that :func:`expand` takes: where the weights pass some tens of GB."""
    variables = max(len(family.variables(20)) for family in sites.families)
    return 18 if variables <= 3 else 16 if variables <= 5 else 14


def weight(
    diagram: DiagramLike,
    spins: SpinsLike = "generic",
    columns: SpinsLike | None = None,
    fix: str = "variance",
) -> sympy.Expr:
    """Return one diagram's weight: the coefficient in Φ of the product of J over its edges.

    It costs only that diagram's own parts. An edge list keeps its numbering; the other arguments
    are those of :func:`expand`.

    Examples
    --------
    >>> weight([(0, 1)] * 4)
    (kappa4_0*kappa4_1 - 6*v_0**2*v_1**2)/24
    >>> weight([(3, 5), (5, 7), (7, 3)], spins="gaussian")
    v_3*v_5*v_7
    """
    from plefka_sym.expansion.factoring import Product
    from plefka_sym.expansion.symbolic import product_to_sympy

    if isinstance(diagram, Diagram) and diagram.kind == "bipartite" and columns is None:
        columns = spins
    chosen = families(spins, columns, fix)
    shape, names = numbered(diagram, "symmetric" if columns is None else "bipartite")
    if not shape.edges:
        raise InputError("a diagram without edges has no weight; Φ_0 takes its place")
    labels = [whole_number(name, "a vertex") for name in names]
    graph = adjacency(np.array([shape.edges]), shape.vertices, "symmetric")
    diagonal(graph)[:] = shape.sides
    sites = Sites(chosen, max(shape.degrees))
    if shape.order > 1 and min(shape.degrees) == 1:
        return product_to_sympy(Product(0))
    size = int(degrees(shorten(graph)[0]).sum()) // 2
    if size > (limit := min(MAX_SKELETON, max_order(sites) + 2)):
        raise InputError(
            f"this diagram has {size} edges once its paths are shortened; "
            f"the limit for these spins is {limit}"
        )
    recursion = Recursion(sites)
    (number,), (places,), _ = recursion.find(graph)
    if number < 0:
        return product_to_sympy(Product(0))
    core = tuple(np.argsort(places)[np.sum(places < 0) :].tolist())
    term = Term(shape, Weights(sites, recursion.new.weights), number, core)
    return product_to_sympy(term.product.renumbered(labels))


def _skeletons(sites: Sites, top: int, executor: Executor | None) -> Iterator[list[Ints]]:
    """Yield, for each order, the stacks of coloured skeletons whose weight may count."""
    plain: dict[int, Stacks] = {1: {2: DOUBLE_EDGE // 2}, 2: {2: DOUBLE_EDGE}}
    grow_batch = partial(grow, cut_vertices=sites.has_cut_vertices)
    for order in range(1, top + 1):
        if order > 2:
            parents = {k: stacks for k, stacks in plain.items() if k > 1}
            grown = defaultdict(list)
            for stacks in run_batches(
                grow_batch, parent_batches(parents, order, 1 << 16), executor
            ):
                for graphs in stacks:
                    grown[graphs.shape[1]].append(graphs)
            plain[order] = {n: _sorted(np.concatenate(grown[n])) for n in sorted(grown)[::-1]}
        stacks = list(plain[order].values())
        if len(sites.families) == 2:
            spare = top - order if order > 1 else 0
            stacks = _each(stacks, partial(two_colourings, spare=spare))
        stacks = _each(stacks, lambda graphs: graphs[sites.may_count(graphs)])
        yield [_sorted(graphs) for graphs in stacks]


def _each(stacks: list[Ints], function: Callable[[Ints], Ints]) -> list[Ints]:
    """Apply a function to each stack, in slices that bound its memory; drop the empty stacks."""
    cuts = (np.array_split(x, len(x) // 8192 + 1) for x in stacks if len(x))
    return [x for x in (np.concatenate([*map(function, parts)]) for parts in cuts) if len(x)]


def _sorted(graphs: Ints) -> Ints:
    """Sort canonical forms, once each. Neighbours in this order share many of their parts."""
    return np.asarray(graphs[np.unique(as_keys(graphs), return_index=True)[1]])


def _weigh(sites: Sites, known: Table, skeletons: Ints) -> Table:
    """One batch: return the weights of these skeletons, and of the parts that were not known."""
    recursion = Recursion(sites, known)
    for start in range(0, len(skeletons), _SKELETONS_AT_ONCE):
        recursion.compute(skeletons[start : start + _SKELETONS_AT_ONCE])
    return recursion.new


def _rows(weights: Weights, stacks: list[Ints], numbers: list[Ints], order: int) -> Rows:
    """List the terms of one order: each skeleton with a weight, stretched in every way."""
    parts = []
    for skeletons, ids in zip(stacks, numbers, strict=True):
        own = int(degrees(skeletons[:1]).sum()) // 2
        alive = weights.polynomials.lengths[ids] > 0
        if alive.any() and (own == order or 1 < own < order):
            batches = stretched(skeletons[alive], order, bipartite=weights.kind == "bipartite")
            parts += [(ids[alive][which], edges, symmetry) for which, edges, symmetry in batches]
    return Rows.joined(order, parts)
