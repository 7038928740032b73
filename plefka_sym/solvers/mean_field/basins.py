"""The search for a model's states: many starts, iterated together as one batch.

The iteration is the cheapest that keeps a paramagnet whole: second order with the reaction on the
previous iterate where sites are scalars in pairs, and otherwise first order.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.factors import is_discrete
from plefka_sym.models.interacting import Blocks, Products
from plefka_sym.models.layers import Inadmissible, Layer
from plefka_sym.models.models import Model
from plefka_sym.solvers.mean_field.starts import ordered_direction

MOST_STATES = 16
"""The best so many are kept, and a search that finds more is not sound."""
_FEWEST_STARTS, _MOST_STARTS, _ENTRIES = 10, 48, 1 << 15
"""A batch has as many starts as fill this many entries, within those bounds."""
_MOST_STEPS, _QUENCH = 100, 12
"""Of the batch's iteration, and of a quench."""
_SAME = 0.03
"""Two starts whose means are all this close, in units of the spread, have met."""
_SETTLED = 1e-3
"""The batch stops once no mean moves by more."""
_SWING, _RECOVERY = 0.7, 1.05
"""A step that undoes this much of the last one halves a start's steps. Others lengthen them."""
_TIGHT = 4
"""A coupling times its two sites' ranges. For Ising spins, this is βJ = 1."""


class Basins(NamedTuple):
    """Where the starts ended, heaviest first. One that is still moving is listed as it stands."""

    means: Array
    is_whole: bool
    """Whether the list holds them all."""
    strain: float
    """The largest |β δᵀJδ| / N of any start, where δ is its distance from the priors' centres.

    Below 1, the entropy of spins outweighs it, so that no further state is to be expected.
    """
    work: float

    @property
    def is_unique(self) -> bool:
        """Whether every start came to the same state."""
        return self.is_whole and len(self.means) == 1


def find_basins(model: Model, rng: np.random.Generator, start: Array | None = None) -> Basins:
    """Iterate from the centre, from ordered, random and quenched corners, and from given means."""
    m, spread = _starts(model, rng, start), model.units
    centre, layers = model.centre, model.parts(hollow=True)[0]
    pulls = _fields(model, np.vstack([m, centre]))
    strain = np.abs(np.sum((m - centre) * (pulls[:-1] - pulls[-1]), axis=1)).max() / model.size
    v, before, last, share = 0 * m, m, 0 * m, np.ones((len(m), 1))
    entropy, steps, is_sound = np.zeros(len(m)), _QUENCH * len(m) // 4, False
    with suppress(Inadmissible), np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            entropy, new, variance = _update(model, layers, m, v, before)
            change, steps = (new - m) / spread, steps + len(m)
            swings = np.sum(change * last, axis=1) < -np.sum(last * last, axis=1) * _SWING
            share = np.where(swings[:, None], share / 2, np.minimum(_RECOVERY * share, 1))
            before, m, v = (x + share * (y - x) for x, y in ((before, m), (m, new), (v, variance)))
            kept = _distinct(m / spread)
            m, v, before, last, share, entropy = (
                x[kept] for x in (m, v, before, change, share, entropy)
            )
            if len(m) == 1 or np.abs(last).max() < _SETTLED:
                break
        is_sound = True
    # A start's step reads the entries together with the others, and then tilts each of its sites.
    work = steps * (10.0 * model.coupling.entries + 2000 * m.shape[1])
    return Basins(
        m[np.argsort(-entropy, kind="stable")[:MOST_STATES]],
        is_sound and len(m) <= MOST_STATES,
        np.inf if model.coupling.is_constrained else float(strain),
        work,
    )


def has_tight_pair(model: Model) -> bool:
    """Whether the series of a single pair still grows beyond the terms that estimate an error.

    Its term of order k goes as x^k/k!, where x is the pair's log odds ratio. On rare states the
    first terms are small however large x is, so they give no warning.
    """
    coupling = model.parts(hollow=True)[1]
    if not is_discrete(model) or isinstance(coupling, Products) or coupling.is_operator:
        return False
    widths = [np.max(np.subtract(*x.reach[::-1])) if x.width == 1 else 1 for x in model.layers]
    largest = max(coupling.matrix.max(), -coupling.matrix.min())
    return bool(abs(model.beta) * largest * widths[0] * widths[-1] > _TIGHT)


def _starts(model: Model, rng: np.random.Generator, start: Array | None) -> Array:
    centre, spread, q = model.centre, model.spread, model.layers[0].width
    count = int(np.clip(_ENTRIES / len(centre), _FEWEST_STARTS, _MOST_STARTS))
    if q > 1:
        uniform = np.arange(min(q, _MOST_STARTS))[:, None].repeat(model.size, axis=1)
        corners = np.eye(q)[np.vstack([uniform, rng.integers(q, size=(count // 2, model.size))])]
        rows = corners.reshape(len(corners), -1)
    else:
        ordered = [np.ones(len(centre))]
        if model.coupling.is_scalar:
            ordered.append(np.sign(np.concatenate(ordered_direction(model)[0])))
        scattered = rng.choice([-1, 1], (count - 2 * len(ordered), len(centre)))
        signs = np.vstack([ordered, np.negative(ordered), scattered])
        rows = _corners(model, signs)
        if not is_discrete(model):  # A rare piece of the prior may lie far beyond its spread.
            rows = np.vstack([centre + spread * signs, rows])
    cold = slice(-max(count // 4, 2), None)
    rows[cold] = _quenched(model, rows[cold], rng)
    return np.vstack([*([] if start is None else [start]), rows, centre])


def _corners(model: Model, fields: Array) -> Array:
    """Return the features that follow some rows of fields wholly."""
    if (q := model.layers[0].width) > 1:
        scores = fields.reshape(len(fields), -1, q) + np.where(
            model.layers[0].states[1] > -np.inf, 0, -np.inf
        )
        return np.asarray(scores.argmax(axis=2)[..., None] == np.arange(q), float).reshape(
            fields.shape
        )
    low, high = np.hstack([x.reach for x in model.layers])
    return np.asarray(np.where(fields > 0, high, low))


def _quenched(model: Model, x: Array, rng: np.random.Generator) -> Array:
    """Let sites fall into line, half of them at a time. This finds order in any gauge."""
    if model.coupling.is_constrained:
        # Among the states that break nothing, some starts pick the likeliest.
        bias = np.outer(np.arange(len(x)) % 2, np.maximum(model.layers[0].states[1], -100) / -100)
    else:
        bias = _fields(model, model.centre[None])
    for _ in range(_QUENCH):
        is_moved = (rng.random((len(x), model.size)) < 0.5).repeat(model.layers[0].width, axis=1)
        ties = 1e-9 * rng.normal(size=x.shape)
        x = np.where(is_moved, _corners(model, _fields(model, x) - bias + ties), x)
    return x


def _fields(model: Model, m: Array) -> Array:
    """Return the field on each feature. A constraint adds the log of the chance that it holds."""
    coupling = model.parts(hollow=True)[1]
    fields = model.beta * coupling.times(m.T).T
    if isinstance(coupling, Blocks) and coupling.is_constrained:
        fields += (coupling.forbidden @ np.log(np.maximum(1 - m.T, 1e-6))).T
    return np.asarray(fields)


def _update(
    model: Model, layers: Sequence[Layer], m: Array, v: Array, before: Array
) -> tuple[Array, Array, Array]:
    """Return each start's free entropy, and its new means and variances."""
    coupling = model.parts(hollow=True)[1]
    field, a = _fields(model, m), np.zeros_like(m)
    if coupling.is_scalar and all(layer.is_discrete for layer in layers) and v.any():
        a = -(model.beta**2) * coupling.squares_times(v.T).T
    b = field + a * before
    tilts = np.split(np.array([a, b]), coupling.sizes[:-1], axis=2)
    log_z, mean, variance = np.concatenate(
        [x.moments(tilt) for x, tilt in zip(layers, tilts, strict=True)], axis=2
    )
    energy = (
        (m * field).sum(axis=1) / 2
        if not isinstance(coupling, Products)
        else [model.beta * coupling.energy([row]) for row in m]
    )
    return (
        np.sum(log_z - b * mean + a * (mean**2 + variance / 2) / 2, axis=1) + energy,
        mean,
        variance,
    )


def _distinct(points: Array) -> list[int]:
    """Keep the first of any points that are the same. Mean squares rule most pairs out."""
    gram = points @ points.T
    squares = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
    is_near, kept = squares < _SAME**2 * points.shape[1], list[int]()
    for n, point in enumerate(points):
        if not any(np.abs(point - points[k]).max() < _SAME for k in kept if is_near[n, k]):
            kept.append(n)
    return kept
