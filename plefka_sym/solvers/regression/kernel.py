"""The compiled sampler of a linear model, which draws each site with the free ones integrated out.

A site is *free* while its component is a Gaussian, and *held* while that is an atom, or a tail from
which a value was drawn. The tableau is the rows of the free sites in the sweep operator (Goodnight
1979): minus their covariance, and under a held site, how much they give way to it. A change of one
site costs their number times N.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.solvers.regression.linear import MOST_SWAPS, Linear
from plefka_sym.solvers.sampling.kernel import Random, compiled, draw_piece, exchange, log_mass
from plefka_sym.solvers.sampling.ladders import IDLE_PERIOD, Ladders, Record

_GREATEST_FALL = 1e6
"""In the log weight, over one sweep. No true draw comes near it."""
_NEGLIGIBLE = 30
"""A log weight this far below the highest is not worth an exponential."""
_AT_AN_ATOM, _NEVER = 5e3, -1e300
"""Log densities above and below any Gaussian's, which are finite so that they can be subtracted."""
_ROUNDING = 1e-13
"""Each column's square grows by this share, so that rounding cannot make the others explain more
than all of it."""


class Arrays(NamedTuple):
    """The model; see :class:`~plefka_sym.solvers.regression.linear.Linear`."""

    gram: Array
    columns: Array
    """One row for each column."""
    logs: Array
    means: Array
    variances: Array
    """These are 0 for a tail."""
    sides: Array
    off: Array
    """Each site's likeliest atom, or −1."""

    @classmethod
    def of(cls, linear: Linear) -> Arrays:
        """Copy a model's tables, in the one layout for which the kernel is compiled."""
        atoms = np.where(linear.variances > 0, -np.inf, linear.logs)
        off = np.where(atoms.max(axis=1) > -np.inf, atoms.argmax(axis=1), -1)
        gram, sides = linear.gram.copy(), linear.model.prior.sides
        np.fill_diagonal(gram, gram.diagonal() * (1 + _ROUNDING))
        widths = linear.variances * (sides == 0)
        tables = gram, linear.columns.T, linear.logs, linear.means, widths, sides, off
        return cls._make(np.require(x, requirements=("C", "W")) for x in tables)


class Tableau(NamedTuple):
    """One replica's posterior, given its sites' components."""

    rows: Array
    free: Array
    """The site of each row, and last their number."""
    places: Array
    """Each site's row, or −1."""
    chosen: Array
    """Each site's component."""
    mean: Array
    precision: Array
    """For a held site, that of its cavity."""
    force: Array
    """For a held site, the slope of the log weight."""
    room: Array
    """Scratch space."""


def advance(s: Arrays, ladders: Ladders, record: Record, start: int, rng: Random) -> None:
    """Fill a record, whose fields are each site's tilt a, its b, and its component."""
    size, lanes = ladders.x.shape
    free, (places, chosen) = np.zeros(size + 1, np.int64), np.zeros((2, size), np.int64)
    mean, precision, force = np.empty((3, size))
    room = np.empty(max(s.logs.size + s.logs.shape[1], s.columns.shape[1]))
    # The pages of rows that are never used are never touched.
    tableau = Tableau(np.empty((size, size)), free, places, chosen, mean, precision, force, room)
    row, marks = np.zeros(lanes + 2 * ladders.width), np.zeros(lanes, np.int8)
    _advance(s, ladders, record, start, rng, tableau, row, marks)


@compiled
def _advance(
    s: Arrays,
    ladders: Ladders,
    record: Record,
    start: int,
    rng: Random,
    w: Tableau,
    room: Array,
    marks: Array,
) -> None:
    """Run the rounds, with the lanes taking turns at one tableau."""
    size, spare = len(ladders.x), len(record.energies)
    for done in range(len(record.energies) * ladders.stride):
        is_whole = (start + done) % IDLE_PERIOD == 0
        first, slot = 0 if is_whole else ladders.first_active, done // ladders.stride
        for lane in range(first, len(ladders.t)):
            t, n, row = ladders.t[lane], lane % ladders.width, -1
            if 0 <= lane - ladders.target < ladders.width:
                row = slot
            elif is_whole and ladders.first_recorded <= lane < ladders.target:
                row, spare = spare, spare + (n == ladders.width - 1)
            _lay_out(s, w, ladders.x[:, lane], t, rng)
            _swap(s, w, t, rng)
            for j in range(size):
                a, b = _draw(s, w, j, t, rng)
                if row >= 0:
                    record.fields[row, n, j], record.fields[row, n, size + j] = a, b
                    record.fields[row, n, 2 * size + j] = w.chosen[j]
            energy = _realise(s, w, rng)
            # A replica far from equilibrium can free so many sites that rounding takes over.
            is_sound = t * (ladders.energies[0, lane] - energy) < _GREATEST_FALL
            ladders.energies[0, lane] = energy if is_sound else ladders.energies[0, lane]
            for j in range(size):
                ladders.x[j, lane] = w.mean[j] if is_sound else ladders.x[j, lane]
                if row >= 0:
                    record.x[row, n, j] = ladders.x[j, lane]
        for lane in range(len(ladders.t)):
            record.energies[slot, lane] = ladders.energies[0, lane]
        exchange(ladders, first, start + done, rng, room, marks)


@compiled
def _subtract(target: Array, factor: float, source: Array) -> None:
    for n in range(len(target)):
        target[n] -= factor * source[n]


@compiled
def _pick(logs: Array, rng: Random) -> int:
    """Draw an index by its log weight. The array is overwritten."""
    top, total = -np.inf, 0.0
    for log in logs:
        top = max(top, log)
    for n in range(len(logs)):
        total += math.exp(logs[n] - top) if logs[n] - top > -_NEGLIGIBLE else 0.0
        logs[n] = total
    mark, n = total * rng.random(), 0
    while logs[n] <= mark and n + 1 < len(logs):
        n += 1
    return n


@compiled
def _weigh(s: Arrays, j: int, k: int, a: float, b: float) -> float:
    """Return the log weight of a component under a tilt."""
    mean, variance = s.means[j, k], s.variances[j, k]
    if s.sides[k]:
        return float(s.logs[j, k] - math.log(abs(mean)) + log_mass(a, b - 1 / mean, s.sides[k]))
    log, pull = s.logs[j, k] + mean * (b - a * mean / 2), b - a * mean
    if variance:
        log += (pull * pull * variance / (1 + a * variance) - math.log(1 + a * variance)) / 2
    return float(log)


@compiled
def _log_height(s: Arrays, j: int, k: int, value: float) -> float:
    """Return a component's log density at a value, as far as it tells the components apart."""
    gap, variance = value - s.means[j, k], s.variances[j, k]
    if s.sides[k]:  # No two tails share a side.
        return 0.0 if s.sides[k] * value >= 0 else _NEVER
    if variance:
        return float(-(gap * gap / variance + math.log(variance)) / 2)
    return _NEVER if gap else _AT_AN_ATOM


@compiled
def _lay_out(s: Arrays, w: Tableau, x: Array, t: float, rng: Random) -> None:
    """Draw the components that some values came from, and build their tableau afresh."""
    size, logs = len(x), w.room[: s.logs.shape[1]]
    w.free[size] = 0
    for j in range(size):
        w.places[j], w.mean[j] = -1, x[j]
        w.precision[j], w.force[j] = t * s.gram[j, j], t * s.gram[size, j]
    for j in range(size):
        if x[j]:
            _subtract(w.force, t * x[j], s.gram[j])
    for j in range(size):
        k = s.off[j]
        if k < 0 or x[j] != s.means[j, k]:
            for k in range(len(logs)):
                logs[k] = s.logs[j, k] + _log_height(s, j, k, x[j])
            k = _pick(logs, rng)
        _give(s, w, j, k, t, rng)


@compiled
def _draw(s: Arrays, w: Tableau, j: int, t: float, rng: Random) -> tuple[float, float]:
    """Draw a site's component given the others', and return its cavity tilt."""
    old, logs = w.chosen[j], w.room[: s.logs.shape[1]]
    if w.places[j] < 0:
        a = max(w.precision[j], 0.0)
        b = w.force[j] + a * w.mean[j]
    else:
        whole, own = -1 / w.rows[w.places[j], j], 1 / s.variances[j, old]
        a, b = max(whole - own, 0.0), whole * w.mean[j] - own * s.means[j, old]
    for k in range(len(logs)):
        logs[k] = _weigh(s, j, k, a, b)
    new = _pick(logs, rng)
    if new != old or s.sides[new]:
        _hold(s, w, j)
        _give(s, w, j, new, t, rng)
    return a, b


@compiled
def _swap(s: Arrays, w: Tableau, t: float, rng: Random) -> None:
    """Switch a site off, and draw which of those that are off takes its place."""
    (size, kinds), count = s.logs.shape, 0
    for j in range(size):
        count += 0 <= s.off[j] != w.chosen[j]
    for _ in range(min(count, MOST_SWAPS)):
        left, site = int(rng.random() * count), -1
        while left >= 0:
            site += 1
            left -= 0 <= s.off[site] != w.chosen[site]
        _hold(s, w, site)
        _give(s, w, site, s.off[site], t, rng)
        logs = w.room[: size * kinds]
        logs[:] = -np.inf
        for j in range(size):
            if w.chosen[j] == s.off[j]:
                a = max(w.precision[j], 0.0)
                b = w.force[j] + a * w.mean[j]
                for k in range(kinds):
                    if k != s.off[j]:
                        logs[j * kinds + k] = _weigh(s, j, k, a, b) - _weigh(s, j, s.off[j], a, b)
        site, k = divmod(_pick(logs, rng), kinds)
        if w.chosen[site] != s.off[site] or k == s.off[site]:  # Rounding has spoilt the weights.
            return
        _give(s, w, site, k, t, rng)


@compiled
def _hold(s: Arrays, w: Tableau, j: int) -> None:
    """Hold a site at its mean, without its prior."""
    place, last = w.places[j], w.free[-1] - 1
    if place < 0:
        return
    row, own = w.rows[place], 1 / s.variances[j, w.chosen[j]]
    for n in range(last + 1):
        if n != place:
            share = w.rows[n, j] / row[j]
            _subtract(w.rows[n], share, row)
            w.rows[n, j] = -share
    whole = -1 / row[j]
    for n in range(len(row)):
        w.precision[n] += row[n] * row[n] * whole
    for n in range(len(row)):
        row[n] = w.rows[last, n]
    w.precision[j], w.force[j] = whole - own, own * (w.mean[j] - s.means[j, w.chosen[j]])
    w.free[place], w.free[-1] = w.free[last], last
    w.places[w.free[place]] = place
    w.places[j] = -1


@compiled
def _give(s: Arrays, w: Tableau, j: int, k: int, t: float, rng: Random) -> None:
    """Give a held site a component."""
    w.chosen[j], count, variance = k, w.free[-1], s.variances[j, k]
    row, a, centre = w.rows[count], max(w.precision[j], 0.0), s.means[j, k]
    if s.sides[k]:
        centre = draw_piece(a, w.force[j] + a * w.mean[j] - 1 / centre, s.sides[k], rng)
    if not variance and w.mean[j] == centre:
        return
    for n in range(len(row)):
        row[n] = t * s.gram[j, n]
    for n in range(count):
        _subtract(row, t * s.gram[j, w.free[n]], w.rows[n])
    step = (centre - w.mean[j] + variance * w.force[j]) / (1 + a * variance)
    for n in range(count):
        row[w.free[n]] = w.rows[n, j]
        w.mean[w.free[n]] -= w.rows[n, j] * step
    _subtract(w.force, step, row)
    w.mean[j] = w.mean[j] + step if variance else centre
    if variance:
        narrowed = variance / (1 + a * variance)
        for n in range(count):
            share = w.rows[n, j] * narrowed
            _subtract(w.rows[n], share, row)
            w.rows[n, j] = share
        for n in range(len(row)):
            w.precision[n] -= row[n] * row[n] * narrowed
            row[n] *= narrowed
        row[j], w.free[count], w.places[j], w.free[-1] = -narrowed, j, count, count + 1


@compiled
def _realise(s: Arrays, w: Tableau, rng: Random) -> float:
    """Turn the means into a draw of x, using up the tableau. Return its log weight in the data."""
    count, residual = w.free[-1], w.room[: s.columns.shape[1]]
    for n in range(count):  # Their own columns are moved to the front, in the order of the rows.
        for m in range(count):
            w.force[m] = -w.rows[n, w.free[m]]
        for m in range(count):
            w.rows[n, m] = w.force[m]
    for n in range(count):
        variance = w.rows[n, n]
        if variance > 0:
            step = rng.standard_normal() * math.sqrt(variance)
            w.mean[w.free[n]] += step
            for m in range(n + 1, count):
                share = w.rows[n, m] / variance
                w.mean[w.free[m]] += share * step
                _subtract(w.rows[m, m:count], share, w.rows[n, m:count])
    for n in range(len(residual)):
        residual[n] = s.columns[-1, n]
    for j in range(len(w.mean)):
        if w.mean[j]:
            _subtract(residual, w.mean[j], s.columns[j])
    total = 0.0
    for gap in residual:
        total += gap * gap
    return -total / 2
