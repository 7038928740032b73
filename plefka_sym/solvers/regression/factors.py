"""Gaussian factors on a GLM's inputs Fx, which stand in for its channel."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.layers import Observations

_FLATTEST = 1e-6
"""A factor's least precision, over the greatest. Below it, its target would be out of all scale."""
_SHARPEST = 1e-6
"""A row's least variance, over its cavity's. A hard channel could narrow it to nothing."""
_REFITS = 40
"""Rounds of matching the rows' factors; a Gaussian channel needs only one."""
LEAST_NOISE = 1e-9
"""Below this share of the variance of y, cavities would be lost in rounding."""


class Factors(NamedTuple):
    """The weight exp(``log_scale`` − Σ ``precisions`` (Fx − ``targets``)²/2)."""

    precisions: Array
    targets: Array
    log_scale: float

    @classmethod
    def matching(cls, layer: Observations, cavity: Array, old: Factors | None = None) -> Factors:
        """Fit the channel in a cavity tilt (−V, ω), going halfway from any old factors."""
        V, omega, y = -cavity[0], cavity[1], layer.y
        if layer.law.is_gaussian:
            noise = layer.law.parameters["variance"] or LEAST_NOISE * (np.mean(y * y) or 1)
            return cls(np.full(len(y), 1 / noise), y, -len(y) * np.log(2 * np.pi * noise) / 2)
        log_z, g, minus_r = layer.law.tilted(y, omega, V)
        precisions = -minus_r / np.maximum(1 + V * minus_r, _SHARPEST)
        precisions = np.maximum(precisions, _FLATTEST * np.abs(precisions).max() + 1e-100)
        pulls = precisions * omega + g * (1 + V * precisions)
        if old is not None:
            precisions = (precisions + old.precisions) / 2
            pulls = (pulls + old.precisions * old.targets) / 2
        targets, stiffness = pulls / precisions, 1 + V * precisions
        own = np.log(stiffness) + precisions * (targets - omega) ** 2 / stiffness
        return cls(precisions, targets, float(np.sum(log_z + own / 2)))

    def stretched(self, size: float) -> Factors:
        """Return the same weight on inputs that are so many times as large."""
        return Factors(self.precisions / size**2, self.targets * size, self.log_scale)

    def cavity(self, mean: Array, variance: Array, least: float) -> Array:
        """Take each row's factor out of the posterior moments of its Fx, as a tilt (−V, ω).

        At ``least`` some share of the row's precision is put down to the other rows.
        """
        V = variance / np.maximum(1 - self.precisions * variance, least)
        return np.array([-V, mean + V * self.precisions * (mean - self.targets)])


def cavity_of(layer: Observations, mean: Array, variance: Array) -> Array:
    """Return the tilts under which the channel gives its inputs these posterior moments."""
    cavity, factors = np.array([-variance, mean]), None
    for _ in range(1 if layer.law.is_gaussian else _REFITS):
        factors = Factors.matching(layer, cavity, factors)
        cavity = factors.cavity(mean, variance, LEAST_NOISE**0.5)
    return cavity


def with_intercept(layer: Observations, cavity: Array) -> Array:
    """Take each row out of an intercept too, which mean field holds fixed."""
    (minus_V, omega), factors = cavity, Factors.matching(layer, cavity)
    variance = -minus_V / (1 - minus_V * factors.precisions)
    mean = omega + variance * factors.precisions * (factors.targets - omega)
    return factors.cavity(mean, variance + 1 / factors.precisions.sum(), LEAST_NOISE)
