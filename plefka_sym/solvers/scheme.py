"""What the iterative methods share: the state, its residual, and the free entropy.

Every method seeks tilts (a, b) with b = βJm + a m, where m and v are the tilted moments, and its
free entropy is the sites' part, plus β/2 mᵀJm, plus a reaction term. They differ in that term.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from plefka_sym.errors import InputError
from plefka_sym.evaluation.matrices import Array
from plefka_sym.solvers.couplings import MAX_DENSE_SIDE, Vectors
from plefka_sym.solvers.layers import Inadmissible
from plefka_sym.solvers.loop import Step
from plefka_sym.solvers.models import Model

_LEAST_NOISE = 1e-9
"""A channel's least u = Δ/(Δ + V). It keeps a noiseless block invertible, and moves no mean."""


class Scheme(ABC):
    """One method on one model. A state is a flat array that starts with each layer's tilt."""

    name: str
    order: int | None = None
    _resolution = 0.0
    _cumulants = 2
    """How many of each site's cumulants an update needs."""

    def __init__(self, model: Model, *, hollow: bool) -> None:
        self.model, self.beta = model, model.beta
        layers, self.coupling = model.parts(hollow=hollow)
        self.layers = list(layers)
        self._ends = 2 * np.cumsum([0, *self.coupling.sizes])
        self._remembered: dict[int, tuple[Array, Array]] = {}

    @abstractmethod
    def update(self, state: Array) -> Array:
        """Return the state after one plain step."""

    @abstractmethod
    def reaction_entropy(self, state: Array) -> float:
        """Return what Φ has beyond naive mean field."""

    @abstractmethod
    def stability(self, state: Array) -> float:
        """Return a number that is below 1 at a stable fixed point."""

    @property
    def decisive_gain(self) -> float:
        """By how much another state's Φ must be higher, to replace the first one found."""
        return 0.0

    def objections(self, state: Array, stability: float) -> Iterator[str]:
        """Yield the reasons, other than that number, for which a fixed point is unstable."""
        return iter(())

    def covariance(self, state: Array) -> Array:
        """Return the covariance of the reported sites in the Gaussian block."""
        v = [rows[2] for rows in self.all_moments(state)]
        u = self._stiffness([tilt[0] for tilt in self.tilts(state)], v)
        if self.model.is_inference:  # Sum the channel out first: there may be many observations.
            F = self.coupling.dense
            if F.shape[1] > MAX_DENSE_SIDE:
                raise InputError(f"a covariance can have at most {MAX_DENSE_SIDE:,} rows")
            matrix, u, v = F.T * (v[0] / u[0]) @ F, u[1:], v[1:]
        else:
            matrix = self.beta * self.coupling.whole_dense()
        variances = np.concatenate(v)
        block = np.diag(np.concatenate(u)) - variances[:, None] * matrix
        return np.asarray(np.linalg.solve(block, np.diag(variances)))

    def _stiffness(self, a: Vectors, v: Vectors) -> list[Any]:
        """Return u = 1 − a v for each layer."""
        u = [1 - x * y for x, y in zip(a, v, strict=True)]
        return [
            np.maximum(x, _LEAST_NOISE) if layer.is_hidden else x
            for x, layer in zip(u, self.layers, strict=True)
        ]

    def start(self, tilts: Vectors) -> Array:
        """Return a state with these tilts."""
        return np.concatenate([tilt.ravel() for tilt in tilts])

    def tilts(self, state: Array) -> list[Array]:
        """Return views of each layer's tilt."""
        return [x.reshape(2, -1) for x in np.split(state, self._ends)[1:-1]]

    def moments(self, layer: int, tilt: Array) -> Array:
        """Return a layer's rows log z, m, v, … The last are kept, as the next step starts there."""
        known = self._remembered.get(layer)
        if known is None or not np.array_equal(known[0], tilt):
            known = tilt.copy(), self.layers[layer].moments(tilt, self._cumulants)
            self._remembered[layer] = known
        return known[1]

    def all_moments(self, state: Array) -> list[Array]:
        """Return every layer's rows."""
        return [self.moments(n, tilt) for n, tilt in enumerate(self.tilts(state))]

    def reported(self, state: Array) -> Array:
        """Return the rows m and v of the sites that a solution reports."""
        tilts = self.tilts(state)
        return np.concatenate([self.moments(n, tilts[n])[1:3] for n in self._visible], axis=1)

    def learn(self, state: Array) -> None:
        """Take one step of expectation-maximisation in any parameters that were left out."""
        for n, tilt in enumerate(self.tilts(state)):
            if self.layers[n].law.learned:
                with suppress(Inadmissible):
                    self.moments(n, tilt)
                    self.layers[n] = self.layers[n].learned(tilt)
                self._remembered.pop(n, None)

    def step(self, state: Array) -> Step:
        """Update a state. The residual is the largest change of a moment, in its layer's units."""
        tilts = self.tilts(state)
        before = {n: self.moments(n, tilts[n])[1:3] for n in self._visible}
        target = self.update(state)
        residual = 0.0
        for n, (m, v) in before.items():
            new, scale = self.tilts(target)[n], np.sqrt(np.mean(m * m + v)) or 1
            try:
                after = self.moments(n, new)
            except Inadmissible:
                residual = max(residual, 1e3)
                continue
            # A two-valued site's moments do not feel its a, but the Gaussian block does.
            changes = [
                (after[1] - m) / scale,
                (after[2] - v) / scale**2,
                (new[0] - tilts[n][0]) * (v / scale) ** 2,
            ]
            residual = np.max([residual, *(np.abs(x).max() for x in changes)])
        return Step(
            state,
            target,
            float(residual),
            self._resolution,
            np.hstack([*before.values()]),
            self._metric(before),
        )

    def _metric(self, moments: dict[int, Array]) -> Callable[[Array], Array]:
        """Measure a change of the tilts by about its Fisher information, which has no units."""

        def metric(change: Array) -> Array:
            parts = []
            for n, (m, v) in moments.items():
                (a, b), weight = self.tilts(change)[n], v + 0.01 * v.mean()
                parts += [np.sqrt(weight) * (b - a * m), weight * a / 2]
            return np.concatenate(parts)

        return metric

    def free_entropy(self, state: Array) -> float:
        """Return Φ, which estimates log Z at a fixed point."""
        rows = self.all_moments(state)
        total = self.reaction_entropy(state)
        fields = self.coupling.fields([x[1] for x in rows])
        for layer, (log_z, m, v, *_), (a, b), field in zip(
            self.layers, rows, self.tilts(state), fields, strict=True
        ):
            total += np.sum(log_z - b * m + a * (m * m + v) / 2 + self.beta * m * field / 2)
            if self.model.is_inference and not layer.is_hidden:
                total -= layer.moments(np.zeros((2, layer.size)), 0).sum()
        return float(total)

    def misfit(self, state: Array) -> str:
        """Say why a GLM's estimate cannot have made its observations, if that is so."""
        if not self.model.is_inference:
            return ""
        channel, (mean, _) = self.layers[0], self.reported(state)
        omega = self.coupling.onto(0, mean)
        V = np.maximum(-self.tilts(state)[0][0], 1e-12 * np.mean(omega**2))
        with np.errstate(all="ignore"):
            _, g, minus_r = channel.moments(np.array([-V, omega]))
            if not np.max(g * g) > 1e6 * np.abs(minus_r).max():
                return ""
        return "the estimate contradicts the observations, which may be noisier than the channel"

    def second_order_stability(self, state: Array) -> float:
        """Return the de Almeida-Thouless number of the second order, for any matrix.

        It is the spectral radius of β² J_ij² v_j², which is Plefka's criterion on the SK model.
        """
        squares = [(self.beta * rows[2]) ** 2 for rows in self.all_moments(state)]
        vector, growth = np.ones(len(squares[-1])), [1.0]
        while len(growth) < 3 or (len(growth) < 40 and abs(growth[-1] / growth[-2] - 1) > 1e-3):
            image = vector
            for n in range(len(squares)):
                image = self.coupling.squares_onto(n, squares[self.coupling.other(n)] * image)
            norm = np.sqrt(squares[-1] @ vector**2)
            growth.append(np.sqrt(squares[-1] @ image**2) / norm if norm else 0)
            if not growth[-1]:
                break
            vector = image / np.abs(image).max()
        return float(growth[-1] ** (1 / len(squares)))

    @cached_property
    def _visible(self) -> list[int]:
        return [n for n, layer in enumerate(self.layers) if not layer.is_hidden]


def largest_eigenvalue(
    apply: Callable[[Array], Array], size: int, tolerance: float
) -> tuple[float, Array]:
    """Return the eigenvalue of a linear map that has the largest real part, and its vector."""
    if size <= 40:
        values, vectors = np.linalg.eig(np.column_stack([*map(apply, np.eye(size))]))
        return float(values.real.max()), vectors[:, values.real.argmax()].real
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    # The shift keeps the tolerance meaningful, and the iteration alive, near an eigenvalue of 0.
    shifted = LinearOperator((size, size), lambda x: apply(x) + x, dtype=float)
    start = 1 + np.random.default_rng(0).standard_normal(size)
    for accuracy in (tolerance, 0.03, 0.3):
        with suppress(ArpackError):
            (value,), vectors = eigs(shifted, 1, which="LR", v0=start, tol=accuracy, maxiter=30)
            return float(value.real - 1), vectors[:, 0].real
    return np.inf, start
