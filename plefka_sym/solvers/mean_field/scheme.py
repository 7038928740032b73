"""What the iterative methods share: the state, its residual, and the free entropy.

Every method seeks tilts (a, b) with b = βJm + a m, where m and v are the tilted moments, and its
free entropy is the sites' part, plus β/2 mᵀJm, plus a reaction term. They differ in that term.
"""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plefka_sym.errors import InputError, Unsuitable
from plefka_sym.matrices import Array
from plefka_sym.models.couplings import Vectors, check_invertible
from plefka_sym.models.layers import Inadmissible, Layer
from plefka_sym.models.models import Model
from plefka_sym.solvers.estimate import central_limit_errors
from plefka_sym.solvers.mean_field import residual
from plefka_sym.solvers.mean_field.frozen import pinned_tilts
from plefka_sym.solvers.mean_field.loop import Step

_DRIFT_WEIGHT = 1e-4
"""The weight of a learned parameter's relative change, beside its effect on the sites."""


class Doubt(NamedTuple):
    """What a method neglects at a fixed point, as far as that can be told from there."""

    means: Array
    """The size of the change in each mean."""
    log_z: float
    """The change in log Z, with its sign."""


class Scheme(ABC):
    """One method on one model. A state is a flat array that starts with each layer's tilt."""

    name: str
    order: int | None = None
    needs_scalars = True
    """Whether the method is only for scalar sites that are coupled in pairs."""
    _is_pooled = True
    """Whether the method is blind to a correlation that runs through all the sites."""
    _least_noise = 1e-9
    """A channel's least u = Δ/(Δ + V), which keeps a noiseless block invertible."""
    _resolution = 0.0
    """The residual that the rounding of an ill-conditioned matrix would cause alone."""
    _cumulants = 2
    """How many of each site's cumulants an update needs."""

    def __init__(self, model: Model, *, hollow: bool) -> None:
        if self.needs_scalars and not model.coupling.is_scalar:
            raise Unsuitable(
                f"{self.name} is for scalar sites coupled in pairs; use tap, bethe, sample or exact"
            )
        self.model, self.beta = model, model.beta
        layers, self.coupling = model.parts(hollow=hollow)
        self.layers = list(layers)
        self._first, self._drift = layers, float(any(layer.is_learning for layer in layers))
        self._ends = [0, *itertools.accumulate(2 * layer.size for layer in layers)]
        self._remembered: dict[int, tuple[bytes, Array]] = {}

    @abstractmethod
    def update(self, state: Array) -> Array:
        """Return the state after one plain step."""

    def reaction_entropy(self, state: Array) -> float:
        """Return what Φ has beyond naive mean field."""
        return 0.0

    @abstractmethod
    def stability(self, state: Array) -> float:
        """Return a number that is below 1 at a stable fixed point."""

    @abstractmethod
    def doubt(self, state: Array) -> Doubt:
        """Estimate what the method neglects at a fixed point."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """The operations in one step."""

    def central_limit_doubt(self, state: Array) -> Doubt:
        """Estimate what a GLM loses by taking its cavities to be Gaussian."""
        model, (cavity, tilt) = self.model.fitted(self.layers), self.tilts(state)
        mean, variance = self.reported(state)
        errors = central_limit_errors(model, _seen(tilt, variance))
        if self.layers[0].law.labels is not None and not self.layers[1].is_discrete:
            # Labels say little of the signal's size. Taking that as known shifts it by about its
            # relative variance, which the number of effects and the doubtful rows keep down.
            effects = np.sum((mean**2 + variance) / model.units**2)
            rows = np.abs(self.moments(0, cavity)[2]) @ cavity[1] ** 2
            errors = errors + np.abs(mean) / (1 + effects + rows) * self._is_pooled
        return Doubt(errors, 0.0)

    def objections(self, state: Array, stability: float) -> Iterator[str]:
        """Yield the reasons, other than that number, for which a fixed point is unstable."""
        return iter(())

    def covariance(self, state: Array) -> Array:
        """Return the covariance of the reported sites in the Gaussian block."""
        v = [rows[2] for rows in self.all_moments(state)]
        u = self._stiffness([tilt[0] for tilt in self.tilts(state)], v)
        if self.model.is_inference:  # Sum the channel out first: there may be many observations.
            check_invertible(self.model.size)
            F = self.coupling.dense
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
            np.maximum(x, self._least_noise) if layer.is_hidden else x
            for x, layer in zip(u, self.layers, strict=True)
        ]

    def start(self, tilts: Vectors) -> Array:
        """Return a state with these tilts."""
        return np.concatenate([tilt.ravel() for tilt in tilts])

    def tilts(self, state: Array) -> list[Array]:
        """Return views of each layer's tilt."""
        return [state[i:j].reshape(2, -1) for i, j in itertools.pairwise(self._ends)]

    def moments(self, layer: int, tilt: Array) -> Array:
        """Return a layer's rows log z, m, v, … The last are kept, as the next step starts there."""
        known, key = self._remembered.get(layer), tilt.tobytes()
        if known is None or known[0] != key:
            known = key, self.layers[layer].moments(tilt, self._cumulants)
            self._remembered[layer] = known
        return known[1]

    def all_moments(self, state: Array) -> list[Array]:
        """Return every layer's rows."""
        return [self.moments(n, tilt) for n, tilt in enumerate(self.tilts(state))]

    def reported(self, state: Array) -> Array:
        """Return the rows m and v of the sites that a solution reports."""
        tilts = self.tilts(state)
        return np.concatenate([self.moments(n, tilts[n])[1:3] for n in self.model.visible], axis=1)

    def learn(self, state: Array) -> None:
        """Take one step of expectation-maximisation in any parameters that were left out.

        A negative precision in the state shrinks as the prior widens, and so stays admissible.
        """
        self._drift = 0.0
        for n, (layer, tilt) in enumerate(zip(self.layers, self.tilts(state), strict=True)):
            if layer.is_learning:
                with suppress(Inadmissible, InputError), np.errstate(all="ignore"):
                    self.moments(n, tilt)
                    self.layers[n] = self._learned(layer, tilt, self._first[n])
                if not layer.is_hidden:
                    _follow(tilt, layer.law.min_precision, self.layers[n].law.min_precision)
                self._drift = max(
                    self._drift, residual.drift(layer, self.layers[n], self._first[n])
                )
                self._remembered.pop(n, None)

    def recall(self, step: Step) -> None:
        """Go back to the parameters with which a step was taken."""
        self.layers, self._remembered = list(step.layers), {}

    def _learned(self, layer: Layer, tilt: Array, first: Layer) -> Layer:
        """Separable labels want an infinite signal, so one more site keeps its first size."""
        if (
            layer.is_hidden
            or self.layers[0].law.labels is None
            or layer.law.sites
            or layer.is_discrete
        ):
            return layer.learned(tilt)
        size = np.sqrt(first.law.second_moment)
        return replace(layer, law=layer.law.learn(*np.c_[tilt, [1e4 / size**2, 1e4 / size]]))

    def step(self, state: Array) -> Step:
        """Update a state, and measure how far that moves its moments."""
        tilts, layers = self.tilts(state), tuple(self.layers)
        before = [self.moments(n, tilt)[1:3] for n, tilt in enumerate(tilts)]
        if pinned := pinned_tilts(layers[0], layers[-1], self.coupling, before[-1]):
            state = self.start(pinned)
            return Step(state, state, 0.0, 0.0, self.reported(state), 0 * state, layers)
        target = self.update(state)
        changes, targets = self.tilts(target - state), self.tilts(target)
        sizes, floor = [_DRIFT_WEIGHT * self._drift], self._resolution
        for n, (layer, (m, v)) in enumerate(zip(self.layers, before, strict=True)):
            if layer.is_hidden:
                sizes.append(self._hidden_residual(targets[n], changes[n], v))
                continue
            scale = residual.natural_scale(layer, m, v)
            floor = max(floor, min(1e-14 * np.abs(m).max() / scale, 1e-5))
            try:
                after = self.moments(n, targets[n])[1:3]
                sizes.append(residual.site_residual(before[n], after, changes[n], scale))
            except Inadmissible:
                sizes.append(1e3)
        visible = self.model.visible
        direction = np.concatenate(
            [x for n in visible for x in residual.weighted(changes[n], before[n])]
        )
        moments, doubt = np.concatenate([before[n] for n in visible], axis=1), 0.0
        if self.model.is_inference:
            largest = _seen(tilts[1], moments[1]).max()
            doubt = float(central_limit_errors(self.model, largest)) / scale
        return Step(
            state, target, np.array(sizes).max().item(), floor, moments, direction, layers, doubt
        )

    def _hidden_residual(self, tilt: Array, change: Array, minus_r: Array) -> float:
        return residual.channel_residual(tilt, change, minus_r, self._input_square)

    @cached_property
    def _input_square(self) -> float:
        """The mean square of a GLM's Fx under the prior."""
        return float(
            self.coupling.strength / self.layers[0].size * self.layers[1].law.second_moment
        )

    def free_entropy(self, state: Array) -> float:
        """Return Φ, which estimates log Z at a fixed point."""
        rows = self.all_moments(state)
        total = self.reaction_entropy(state) + self.beta * self.coupling.energy(
            [x[1] for x in rows]
        )
        for layer, (log_z, m, v, *_), (a, b) in zip(
            self.layers, rows, self.tilts(state), strict=True
        ):
            if self.model.is_inference and not layer.is_hidden:
                total -= layer.moments(np.zeros((2, layer.size)), 0).sum()
                # At a huge precision the terms below cancel to nothing but rounding. A sharper
                # tilt only narrows the continuous sites, so take a milder one and add that.
                excess = np.maximum(a * residual.natural_scale(layer, m, v) ** 2 / 1e10, 1)
                total -= np.sum(np.round(a * v).clip(0, 1) * np.log(excess)) / 2
                a, b = a / excess, b / excess
                log_z, m, v = layer.moments(np.array([a, b]))
            total += np.sum(log_z - b * m + a * (m * m + v) / 2)
        return float(total)

    def misfit(self, state: Array) -> str:
        """Say why a GLM's estimate cannot have made its observations, if that is so."""
        if not self.model.is_inference:
            return ""
        channel, (mean, variance) = self.layers[0], self.reported(state)
        size = np.mean(mean**2 + variance) / self.layers[1].law.second_moment
        if channel.law.labels is not None and size < 1e-6:
            return "the estimate has shrunk to zero, the only signal that fits every label"
        omega = self.coupling.onto(0, mean)
        V = np.maximum(-self.tilts(state)[0][0], 1e-12 * np.mean(omega**2))
        with np.errstate(all="ignore"):
            _, g, minus_r = channel.moments(np.array([-V, omega]))
            if not np.max(g * g) > 1e6 * np.abs(minus_r).max():
                return ""
        return "the estimate contradicts the observations, which may be noisier than the channel"

    def second_order_stability(self, state: Array) -> float:
        """Return the de Almeida-Thouless number of the second order, for any matrix.

        It is the spectral radius of β² J_ij² v_j², which is Plefka's criterion on the SK model,
        and (z − 1) tanh² βJ for z equal couplings.
        """
        if not self.coupling.is_scalar:
            return 0.0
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
        # With few neighbours a message cannot go back, and its size saturates, as on a tree.
        count = self.coupling.neighbours
        size = np.sqrt(growth[-1] ** (1 / len(squares)) / max(count, 1))
        return float(max(count - 1, 0) * np.tanh(size) ** 2)


def _seen(tilt: Array, variances: Array) -> Array:
    """Return the variances, each times the data's share of its precision."""
    return np.asarray(variances * (tilt[0] * variances).clip(0, 1))


def _follow(tilt: Array, old: Any, new: Any) -> None:
    """Scale the negative precisions of a tilt with the least one that its prior admits."""
    with np.errstate(invalid="ignore"):
        tilt[0] *= np.where((tilt[0] < 0) & (new > old), np.divide(new, old), 1)
