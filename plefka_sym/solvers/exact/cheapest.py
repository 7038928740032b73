"""The choice between the exact methods."""

from __future__ import annotations

import math

from plefka_sym.errors import Unsuitable
from plefka_sym.models.factors import is_discrete
from plefka_sym.models.interacting import Products
from plefka_sym.models.models import Model
from plefka_sym.solvers.exact.elimination import Elimination
from plefka_sym.solvers.exact.enumeration import Enumeration
from plefka_sym.solvers.exact.ordering import MOST_ENTRIES, PER_SITE

Exact = Elimination | Enumeration


def cheapest_exact(model: Model, budget: float) -> Exact:
    """Plan the cheaper exact method, whose ``cost`` may be beyond the budget. Nothing runs yet."""
    best: Exact = Enumeration(model)
    limit = min(budget, best.cost)
    if is_discrete(model) and PER_SITE * model.size <= limit and not _is_too_dense(model):
        best = min(best, Elimination(model, limit), key=lambda x: x.cost)
    return best


def _is_too_dense(model: Model) -> bool:
    """Whether no order can fit: with tables over w sites, a graph has under w edges a site."""
    is_pairwise = not isinstance(model.coupling, Products)
    return is_pairwise and model.coupling.count > model.size * math.log2(MOST_ENTRIES)


def exact(model: Model, budget: float) -> Exact:
    """Return the exact answer, or refuse."""
    best = cheapest_exact(model, budget)
    if best.cost <= budget:
        return best
    if is_discrete(model):
        raise Unsuitable(
            f"no order was found in which to sum out these {model.size:,} sites within the budget "
            f"of {budget:.0e} operations, and with tables of at most {MOST_ENTRIES:.0e} entries"
        )
    if math.isinf(best.cost):
        raise Unsuitable("the exact method needs known parameters, and discrete or mixture priors")
    raise Unsuitable(
        f"the exact answer costs {best.cost:.0e} operations; the budget is {budget:.0e}"
    )
