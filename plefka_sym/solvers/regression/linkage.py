"""Whether the effect of a column has a second explanation, which one state would leave out."""

from __future__ import annotations

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.glm import GLM
from plefka_sym.models.rectangular import Rectangular
from plefka_sym.solvers.mean_field.glm.inference import RECOVERED
from plefka_sym.solvers.regression.suiting import is_costly

_FEWEST_PROBES, _MOST_PROBES, _PROBED_ENTRIES = 8, 32, 4e6
"""Columns to probe. Each costs a product, so their number is these entries over the matrix's."""
_ROUNDS, _MOST_A_ROUND, _ROWS_A_COLUMN = 3, 6, 16
"""The greedy search takes few columns for its rows, since many would fit any column by chance."""
_CLOSE = 0.75
"""A cosine that chance does not give."""
_NOTABLE, _OUTLYING = 0.2, 9
"""A smaller cosine counts too if it is this many medians: for normal numbers, 6 deviations."""
_SKETCHED, _MOST_COMPARED = 96, 1e7
"""Rows, in which chance gives no pair a cosine above 0.6; and the pairs to compare in them."""
_MATTERS = 0.01
"""The least effect that matters, as a part of the prior's spread."""
_UNEXPLAINED, _EXACTLY = 0.05, 1e-9
"""Of a column's square, after the search. By chance alone a quarter or more is left."""
_SINGULAR = 1e-12
"""An eigenvalue of the products of unit columns that is only their rounding."""
_LEVEL_SHARE = 0.35
"""Of the rows. A factor with three levels or more has one that marks a third of them at most."""


def has_linked_columns(model: GLM, moments: Array | None = None) -> bool:
    """Whether a column that matters is close to another, or to a sum of several.

    Without a solution's moments, the columns that matter are those closest to y, and only pairs
    are tried. A signal that is recovered exactly has no rival but an exact one.
    """
    coupling = model.coupling
    if model.size == 1:
        return False
    if coupling.is_opaque:
        return moments is not None and _has_pair_by_products(coupling, moments)
    norms = np.sqrt(coupling.square_sums[1])
    scales = 1 / np.where(norms > 0, norms, np.inf)
    if moments is None:
        closeness = abs(coupling.onto(1, model.y - model.y.mean()) * scales)
        sites = np.argsort(-closeness)[:_FEWEST_PROBES]
        return _has_close_pair(_cosines(coupling, _units(coupling, sites, scales), sites, scales))
    if not len(sites := _probed(coupling, moments, norms)):
        return False
    cosines = _cosines(coupling, units := _units(coupling, sites, scales), sites, scales)
    is_recovered = moments[1].sum() < RECOVERED * (moments[0] @ moments[0])
    if not is_recovered and (_has_close_pair(cosines) or _has_twin(model, moments, scales)):
        return True
    if model.has_intercept and _has_level(units):
        return True
    left = _unexplained(coupling, units, cosines, sites, scales).min()
    return bool(left < (_EXACTLY if is_recovered else _UNEXPLAINED)) or _lacks_rank(model, norms)


def _probed(coupling: Rectangular, moments: Array, norms: Array) -> Array:
    """Choose the columns with the largest effects, and those with the least certain ones."""
    (mean, variance), (rows, columns) = moments, coupling.sizes
    count = min(max(int(_PROBED_ENTRIES / (rows * columns)), _FEWEST_PROBES), _MOST_PROBES)
    largest, least_certain = np.argsort(-abs(mean) * norms), np.argsort(-variance * norms**2)
    sites = np.union1d(largest[:count], least_certain[:_FEWEST_PROBES])
    return np.asarray(sites[norms[sites] > 0])


def _units(coupling: Rectangular, sites: Array, scales: Array) -> Array:
    """Return some columns, of length 1, each as a row."""
    if isinstance(coupling.matrix, np.ndarray):
        rows = coupling.matrix.T[sites]
    else:
        columns = coupling.onto(0, 1.0 * (np.arange(len(scales))[:, None] == sites.ravel()))
        rows = np.array(columns.T, float).reshape(*sites.shape, len(columns))
    rows *= scales[sites][..., None]
    return np.asarray(rows)


def _cosines(coupling: Rectangular, rows: Array, sites: Array, scales: Array) -> Array:
    """Return how far each row points along each column, but for the row's own site."""
    cosines = np.abs(coupling.onto(1, rows.T).T * scales)
    cosines[np.arange(len(sites)), sites] = 0
    return np.asarray(cosines)


def _has_close_pair(cosines: Array) -> bool:
    top = cosines.max()
    is_outlier = 2 * np.count_nonzero(cosines < top / _OUTLYING) > cosines.size
    return bool(top > (_NOTABLE if is_outlier else _CLOSE))


def _has_twin(model: GLM, moments: Array, scales: Array) -> bool:
    """Compare every column that matters with all the others in a sketch, and check the closest."""
    coupling, sizes = model.coupling, moments[0] ** 2 + moments[1]
    count = np.count_nonzero(sizes > (_MATTERS * model.spread) ** 2)
    sites = np.argsort(-sizes)[: min(count, int(_MOST_COMPARED / model.size))]
    rng, rows = np.random.default_rng(0), coupling.sizes[0]
    if isinstance(coupling.matrix, np.ndarray):
        sketch = coupling.matrix[rng.permutation(rows)[:_SKETCHED]]
    else:
        sketch = coupling.onto(1, rng.standard_normal((rows, _SKETCHED))).T
    # Single precision only names the suspects.
    lengths = np.sqrt(np.einsum("ij,ij->j", sketch, sketch))
    sketch = (sketch / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    cosines, own = np.abs(sketch[:, sites].T @ sketch), np.arange(len(sites))
    cosines[own, sites] = 0
    partners = cosines.argmax(axis=1)
    closest = np.argsort(-cosines[own, partners])[:_FEWEST_PROBES]
    closest = closest[sites[closest] != partners[closest]]
    first, second = (_units(coupling, x[closest], scales) for x in (sites, partners))
    return bool(np.any(np.abs(np.vecdot(first, second)) > _CLOSE))


def _has_pair_by_products(coupling: Rectangular, moments: Array) -> bool:
    """Try the largest and the least certain effects of a large operator, whose columns are even."""
    size = coupling.sizes[1]
    for site in np.argsort(-abs(moments))[:, : _FEWEST_PROBES // 2].flat:
        products = np.abs(coupling.onto(1, coupling.onto(0, 1.0 * (np.arange(size) == site))))
        square, products[site] = products[site], 0
        if square and _has_close_pair(products / square):
            return True
    return False


def _has_level(columns: Array) -> bool:
    """Whether a column marks a few rows, like a factor's levels, which add up to a constant."""
    high, low = (
        np.mean(columns == end(columns, 1, keepdims=True), axis=1) for end in (np.max, np.min)
    )
    return bool(np.any(np.isclose(high + low, 1) & (np.minimum(high, low) < _LEVEL_SHARE)))


def _unexplained(
    coupling: Rectangular, units: Array, cosines: Array, sites: Array, scales: Array
) -> Array:
    """Regress each probed column on the few that a greedy search finds, and return what is left."""
    step = max(
        min(_MOST_A_ROUND, coupling.sizes[0] // _ROWS_A_COLUMN, (len(scales) - 1) // _ROUNDS), 1
    )
    found, rest = np.empty((len(sites), _ROUNDS * step, units.shape[1])), units
    for done in range(_ROUNDS):
        cosines = _cosines(coupling, rest, sites, scales) if done else cosines
        chosen = np.argpartition(-cosines, step - 1)[:, :step]
        others = found[:, : (done + 1) * step]
        others[:, -step:] = _units(coupling, chosen, scales)
        others[:, -step:][chosen == sites[:, None]] = 0
        gram = others @ others.swapaxes(1, 2) + _SINGULAR * np.eye(others.shape[1])
        rest = (
            units - (np.linalg.solve(gram, others @ units[..., None]).swapaxes(1, 2) @ others)[:, 0]
        )
    return np.asarray(np.sum(rest * rest, axis=1))


def _lacks_rank(model: GLM, norms: Array) -> bool:
    """Whether any number of a tall matrix's columns are dependent, if that is cheap to tell."""
    rows, columns = model.coupling.sizes
    if rows - model.has_intercept < columns or is_costly(model):
        return False
    F = model.coupling.dense[:, norms > 0] / norms[norms > 0]
    return bool(np.linalg.eigvalsh(F.T @ F)[0] < _SINGULAR)
