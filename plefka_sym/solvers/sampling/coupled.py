"""A model as the plain arrays that the compiled sampler reads.

At the rung (t, r) of a ladder, the log weight is t times the coupling's plus r times the sites'
own. Couplings are measured from the centre of the sites' ranges, so that lowering t favours no
state.
"""

from __future__ import annotations

from abc import abstractmethod
from contextlib import suppress
from itertools import pairwise

import numpy as np
import scipy.sparse

from plefka_sym.arrays import Array
from plefka_sym.errors import InputError
from plefka_sym.matrices import Matrix, to_dense
from plefka_sym.models.factors import is_discrete, listed_by_layer, moments_of, states_of
from plefka_sym.models.interacting import Blocks, Products
from plefka_sym.models.layers import Layer
from plefka_sym.models.models import Model
from plefka_sym.solvers.sampling.costs import measuring_cost, sweep_cost
from plefka_sym.solvers.sampling.kernel import Arrays, advance
from plefka_sym.solvers.sampling.system import Mover, System

_MOST_IN_SINGLE = 300
"""Single precision is twice as fast, and rounds a field below this by under 10⁻⁴."""
_SMALL_WHOLE = np.arange(-8, 9)
"""Values that single precision holds exactly, and that do not make a field much larger."""
_NOISE = 1 << 15
"""Few enough numbers to stay in the processor's cache."""
_NEGLIGIBLE = 40.0
"""A broken constraint costs this much more log weight than all the rest of a model can give."""


class Coupled(System):
    """The arrays of any model but a GLM. A subclass knows its kind of sites."""

    logs: Array
    """Each site's own log weight of each state or piece."""
    penalty = 0.0
    """The log weight that a broken constraint costs at t = 1, so that hot rungs can pass it."""
    compiled: Arrays
    has_whole_values = False

    def __init__(self, model: Model, centre: Array) -> None:
        self.model, self.centre = model, centre
        self.layers, self.coupling = model.parts(hollow=True)
        self.offsets = model.beta * self.coupling.times(centre)
        self.sweep_cost, self.measuring_cost = sweep_cost(model), measuring_cost(model)

    def energies(self, x: Array) -> Array:
        if isinstance(self.coupling, Products):
            energies = np.array([self.coupling.energy([column]) for column in x.T])
        else:
            energies = np.einsum("ij,ij->j", x, self.coupling.times(x)) / 2
        return np.asarray(
            self.model.beta * energies - self.offsets @ x - self.penalty * self.broken(x)
        )

    def mover(self, rng: np.random.Generator) -> Mover:
        """Return the kernel, with a table of Gumbel noise that it reads from random places.

        The state whose log weight plus noise is the highest is a fair draw. The table has a number
        from each equal share of the law, which leaves far less bias than independent ones would.
        It is held twice over, so that a read can run past its end.
        """
        shares = (rng.permutation(_NOISE) + rng.uniform(1e-9, 1 - 1e-9, _NOISE)) / _NOISE
        noise: Array = np.tile(-np.log(-np.log(shares)), 2).astype(self.dtype)
        return lambda ladders, record, start: advance(
            self.compiled, ladders, record, start, noise, rng
        )

    @abstractmethod
    def table(self, fields: Array) -> Array:
        """Return the sites' laws in some rows of fields."""

    def measured(self, x: Array, fields: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.table(fields), np.zeros(len(x), x.dtype)

    def arrays(self, sites: tuple[Array, ...], matrix: Matrix | None = None) -> Arrays:
        """Put the sites' four tables together with βJ, or with a matrix that replaces it."""
        none, dense = np.zeros(0, np.uint32), np.zeros((0, 0))
        weights, lists = none, [none] * 4
        if isinstance(self.coupling, Products):
            weights, *lists = _by_site(self.coupling, self.model.beta)
        else:
            matrix = self.model.beta * self.coupling.whole() if matrix is None else matrix
            if self.coupling.is_sparse:
                weights, lists[0], lists[1] = _in_fours(matrix)
            else:
                dense = to_dense(matrix)
        self.is_mirrored = bool(len(dense))
        largest = max(
            max(x.max(initial=0), -x.min(initial=0)) for x in (self.offsets, dense, weights)
        )
        if self.has_whole_values and not self.penalty and largest < _MOST_IN_SINGLE:
            self.dtype = np.float32
        numbers: list[Array] = [
            np.ascontiguousarray(x, self.dtype) for x in (*sites, self.offsets, dense, weights)
        ]
        # Unsigned indices spare the compiled code a test of sign.
        return Arrays._make(
            [*numbers, *(x.astype(np.uint32) for x in lists), isinstance(self.coupling, Blocks)]
        )


class DiscreteSystem(Coupled):
    """Sites with finitely many states. Their table is each state's probability."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, model.centre)
        self.values, logs = states_of(model)
        self._is_indicator = isinstance(self.coupling, Blocks)
        logs = logs + self._scores(self.offsets[None])[:, 0].T
        self.free_log_partition = float(np.logaddexp.reduce(logs, axis=1).sum())
        self.logs, matrix = logs - logs.max(axis=1, keepdims=True), None
        if isinstance(self.coupling, Blocks) and self.coupling.is_constrained:
            self._forbidden = self.coupling.forbidden
            largest = abs(np.nan_to_num(self.coupling.blocks, neginf=0)).max(axis=(1, 2)).sum()
            own = self.logs.min(axis=1, where=logs > -np.inf, initial=0) - np.log(logs.shape[1])
            self.penalty = _NEGLIGIBLE + float(6 * abs(model.beta) * largest - own.sum())
            matrix = model.beta * self.coupling.matrix - self.penalty * self._forbidden
        self.has_whole_values = self._is_indicator or bool(np.isin(self.values, _SMALL_WHOLE).all())
        self.compiled = self.arrays((self.values, self.logs, *np.zeros((2, 0, 0))), matrix)

    def broken(self, x: Array) -> Array:
        return (
            np.einsum("ij,ij->j", x, self._forbidden @ x) / 2 if self.penalty else super().broken(x)
        )

    def typical(self, means: Array) -> Array:
        return self._features(self._nearest(means))

    def ordered(self) -> Array:
        """Return some configurations in which all the sites have one state."""
        return self._features(self._uniform()[[0, -1]])

    def jumps(self, means: Array, most: int) -> tuple[Array, int]:
        """Exchange uniform states, and the first of some states with each other one.

        With them comes the number of the former, which would be symmetries without the fields.
        """
        uniform, modes, sites = self._uniform(), self._nearest(means), np.arange(len(self.logs))
        symmetries = (
            [*pairwise(uniform)][: most // 2] if self._is_indicator else [(uniform[0], uniform[-1])]
        )
        jumps = {}
        for pair in [*symmetries, *((modes[0], mode) for mode in modes[1:])]:
            a, b = np.where(pair[0] != pair[1], np.sort(pair, axis=0), self.logs.argmax(axis=1))
            first, second = self.values[sites, a], self.values[sites, b]
            run = 1 if self._is_indicator else np.where(first != second, second - first, 1)
            if (first != second).any():
                slope = (self.logs[sites, b] - self.logs[sites, a]) / run
                jumps[a.tobytes(), b.tobytes()] = first, second, slope
        distinct: Array = np.array([*jumps.values()][:most], self.dtype)
        return distinct.reshape(-1, 3, len(sites)), len(symmetries)

    def table(self, fields: Array) -> Array:
        weights = self._scores(fields) + self.compiled.logs.T[:, None]
        weights -= weights.max(axis=0)
        np.exp(weights, out=weights)
        weights /= weights.sum(axis=0)
        return np.asarray(weights)

    def moments(self, table: Array) -> Array:
        return np.array(moments_of(self.model, table.T / table.sum(axis=0)[:, None]))

    def marginals(self, table: Array) -> list[Array]:
        return listed_by_layer(self.model, table.T / table.sum(axis=0)[:, None])

    def _scores(self, fields: Array) -> Array:
        """Return the log weight that fields give each state, as (states, samples, sites)."""
        if self._is_indicator:
            return np.ascontiguousarray(
                np.moveaxis(fields.reshape(len(fields), *self.values.shape), 2, 0)
            )
        return np.asarray(np.ascontiguousarray(self.values.T, fields.dtype)[:, None] * fields)

    def _nearest(self, means: Array) -> Array:
        """Round scalars. Draw categorical sites, whose rarer states may be what matters."""
        if self._is_indicator:
            noise = np.random.default_rng(0).gumbel(size=self.logs.shape)
            score: Array = np.log(np.maximum(means, 1e-300)).reshape(-1, *self.logs.shape) + noise
        else:
            score = -abs(self.values - means[..., None])
        return np.asarray(np.where(self.logs > -np.inf, score, -np.inf).argmax(axis=-1))

    def _uniform(self) -> Array:
        """Each site's states by value. Its likeliest stands for a forbidden one."""
        order = np.argsort(self.values, axis=1, kind="stable").T
        return np.where(
            self.logs[np.arange(len(self.logs)), order] > -np.inf, order, self.logs.argmax(axis=1)
        )

    def _features(self, states: Array) -> Array:
        if self._is_indicator:
            return np.asarray(states[..., None] == np.arange(self.logs.shape[1]), float).reshape(
                len(states), -1
            )
        return np.asarray(self.values[np.arange(len(self.logs)), states])


class ContinuousSystem(Coupled):
    """Sites, some of them continuous. Their table is the mean, its square, and any marginals."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, np.zeros(model.size))
        tables = [*map(_pieces, self.layers)]
        # A site with fewer pieces is padded with atoms of no weight.
        whole = (
            np.zeros((4, model.size, max(x.shape[2] for x in tables)))
            + np.array([0, -np.inf, np.inf, 0])[:, None, None]
        )
        for rows, table in zip(
            np.split(whole, self.coupling.sizes[:-1], axis=1), tables, strict=True
        ):
            rows[:, :, : table.shape[2]] = table
        self.logs, self.compiled = whole[1], self.arrays(tuple(whole))
        self.free_log_partition = float(sum(x.moments(0 * x.own, 0).sum() for x in self.layers))
        self._counts = [0] * len(self.layers)  # Of marginals, which some priors do not list.
        for n, layer in enumerate(self.layers):
            with suppress(InputError):
                self._counts[n] = layer.marginals(0 * layer.own).shape[-1]

    def ordered(self) -> Array:
        """Return some configurations in which all the sites have one sign."""
        return np.hstack([layer.reach for layer in self.layers])

    def jumps(self, means: Array, most: int) -> tuple[Array, int]:
        """With even priors, reflect all the sites, or those whose signs two states differ in."""
        flips = np.unique(np.vstack([np.ones(self.model.size), means[0] * means[1:] < 0]), axis=0)
        fields = np.concatenate([layer.own[1] for layer in self.layers])
        jumps = np.array([(0 * row, row, fields) for row in flips[::-1][:most] if row.any()])
        return jumps[: len(jumps) * all(map(_is_even, self.layers))], 0

    def table(self, fields: Array) -> Array:
        table = np.zeros((2 + max(self._counts), *fields.shape))
        parts = (np.split(x, self.coupling.sizes[:-1], axis=-1) for x in (table, fields))
        for layer, count, rows, b in zip(self.layers, self._counts, *parts, strict=True):
            _, m, v = layer.moments(tilt := np.array([0 * b, b]))
            rows[0], rows[1] = m - layer.centre, (m - layer.centre) ** 2 + v
            if count:
                rows[2 : 2 + count] = np.moveaxis(layer.marginals(tilt), -1, 0)
        return table

    def moments(self, table: Array) -> Array:
        return np.array([self.model.centre + table[0], np.maximum(table[1] - table[0] ** 2, 0)])

    def marginals(self, table: Array) -> list[Array]:
        parts = zip(self.layers, self._counts, self.coupling.split(table.T), strict=True)
        return [
            rows[:, 2 : 2 + count] if count else layer.marginals(0 * layer.own)
            for layer, count, rows in parts
        ]


def system_of(model: Model) -> System:
    """Return the system for a model's kind of sites."""
    return DiscreteSystem(model) if is_discrete(model) else ContinuousSystem(model)


def _in_fours(matrix: Matrix) -> tuple[Array, Array, Array]:
    """Return the kernel's ``weights``, ``starts`` and ``others``: rows padded to fours with 0."""
    rows = scipy.sparse.csr_array(matrix)
    counts = np.diff(rows.indptr)
    padding = -counts % 4
    ends, starts = rows.indptr[1:].repeat(padding), np.append(0, np.cumsum(counts + padding))
    return np.insert(rows.data, ends, 0), starts, np.insert(rows.indices, ends, 0)


def _by_site(coupling: Products, beta: float) -> tuple[Array, ...]:
    """Return the same for each site's many-body interactions, then ``bounds`` and ``members``."""
    tables = coupling.interactions.tables.values()
    members = np.concatenate([x.sites.ravel() for x in tables])
    sizes = np.concatenate([np.full(len(x.sites), x.sites.shape[1]) for x in tables])
    bounds, weights = np.cumsum([0, *sizes]), np.concatenate([x.values for x in tables])
    shape = coupling.interactions.size, len(sizes)
    rows = scipy.sparse.csc_array((beta * weights.repeat(sizes), members, bounds), shape).tocsr()
    return rows.data, rows.indptr, rows.indices, bounds, members


def _is_even(layer: Layer) -> bool:
    """Whether reflecting each piece of a layer's prior gives one of its pieces."""
    pieces = np.array(np.broadcast_arrays(*layer.law.pieces))[..., None]
    mirrored = (pieces.T * [1, -1, 1, -1]).T.swapaxes(-1, -2)
    is_matched = np.isclose(pieces, mirrored, rtol=1e-12, atol=0).all(axis=0)
    counts = is_matched.sum(axis=-1), (pieces == pieces.swapaxes(-1, -2)).all(axis=0).sum(axis=-1)
    return np.array_equal(*counts)


def _pieces(layer: Layer) -> Array:
    """Return the pieces' slopes, log weights, precisions and sides, under the layer's own tilt."""
    logs, slopes, precisions, sides, (a, b) = np.broadcast_arrays(
        *layer.law.pieces, layer.own[..., None]
    )
    is_atom, slope = np.isinf(precisions[0]), slopes[0]
    own = logs[0] + is_atom * slope * (b - a * slope / 2)
    return np.array([slope + b * ~is_atom, own, precisions[0] + a, sides[0]])
