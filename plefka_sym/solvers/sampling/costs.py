"""What sampling costs, which is known without loading the compiler."""

from __future__ import annotations

import math

import numpy as np

from plefka_sym.models.factors import is_discrete
from plefka_sym.models.interacting import Products
from plefka_sym.models.models import Model

LADDERS = 16
"""Enough for their spread to give an error, and few enough that each runs long."""

# Costs are in operations of a matrix product, as measured.
_PER_STATE, _PER_PIECE = 12, 900
"""To draw a site: for each of its discrete states, or each piece of its continuous prior."""
_PER_LISTED, _PER_DENSE, _PER_ROW = 2.5, 0.7, 100
"""To work out the fields: for each entry of a list, or each entry and row of a dense matrix."""
_PER_MEASURED_STATE, PER_MEASURED_PIECE = 70, 1500
"""To average a site, which takes its whole law and not one draw."""


def _pieces(model: Model) -> int:
    """Count the states, or the pieces of the prior, over all the sites."""
    return sum(
        x.size * (np.broadcast(*x.law.pieces).shape[-1] if x.law.pieces else 1)
        for x in model.layers
    )


def sweep_cost(model: Model) -> float:
    """Return the work in drawing every site of one replica once."""
    coupling, size = model.coupling, sum(model.coupling.sizes)
    is_listed = coupling.is_sparse or isinstance(coupling, Products)
    fields = _PER_LISTED * coupling.entries if is_listed else size * (_PER_ROW + _PER_DENSE * size)
    work = _pieces(model) * (_PER_STATE if is_discrete(model) else _PER_PIECE) + fields
    return work * (1 + coupling.is_constrained)  # Constraints need double precision.


def measuring_cost(model: Model) -> float:
    """Return the work in averaging every site of one replica over its law given the others."""
    return _pieces(model) * (_PER_MEASURED_STATE if is_discrete(model) else PER_MEASURED_PIECE)


def least_cost(model: Model, accuracy: float) -> float:
    """Return the work that an accuracy takes where chains mix at once.

    The largest of n errors is √(2 log n) standard deviations, and a conditional mean then varies
    by about half of the site's spread. An independent sample takes about three sweeps.
    """
    samples = 2 * math.log(model.size + 1) * (0.5 / accuracy) ** 2
    return samples * (3 * sweep_cost(model) + measuring_cost(model))
