"""The end of one mean-field run, as an estimate."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.glm import GLM
from plefka_sym.models.layers import Inadmissible
from plefka_sym.solvers.estimate import Estimate
from plefka_sym.solvers.mean_field.loop import instability
from plefka_sym.solvers.mean_field.scheme import Doubt, Scheme
from plefka_sym.solvers.regression.factors import with_intercept


class Point(Estimate):
    """Where one run ended."""

    is_local = True
    next_best: float | None = None
    """By how much the best other stable state that was found has a lower free entropy."""

    def __init__(self, scheme: Scheme, state: Array, residual: float, failure: str) -> None:
        self.scheme, self.state, self.residual, self.failure = scheme, state, residual, failure
        self.method, self.order, self.model = (
            scheme.name,
            scheme.order,
            scheme.model.fitted(scheme.layers),
        )

    @property
    def tilts(self) -> list[Array]:
        return [tilt.copy() for tilt in self.scheme.tilts(self.state)]

    @property
    def cavity(self) -> Array:
        assert isinstance(self.model, GLM)
        cavity = self.tilts[0] + self.scheme.layers[0].own
        return (
            with_intercept(self.model.observations, cavity) if self.model.has_intercept else cavity
        )

    def marginals(self) -> list[Array]:
        return [self.scheme.layers[n].marginals(self.tilts[n]) for n in self.model.visible]

    def covariance(self) -> Array:
        matrix = self.scheme.covariance(self.state)
        return np.asarray((matrix + matrix.T) / 2)

    @property
    def rival(self) -> float | None:
        return self.next_best

    @cached_property
    def degeneracy(self) -> int:
        return 1 if self.failure else 1 << self.scheme.broken_symmetries(self.moments[0])

    @cached_property
    def doubt(self) -> Doubt:
        """What the method neglects."""
        with suppress(Inadmissible):
            if not self.failure:
                return self.scheme.doubt(self.state)
        return Doubt(np.array(np.inf), np.inf)

    @cached_property
    def errors(self) -> Array:
        # An unstable point is no state of the model, however small its next terms are.
        return np.asarray(np.maximum(self.doubt.means, self.model.spread * bool(self.objections)))

    @property
    def probability_error(self) -> float:
        is_sound = not (self.is_partial or self.objections)
        own = self.scheme.probability_error(self.state, self.errors) if is_sound else None
        return super().probability_error if own is None else own

    @property
    def log_partition_error(self) -> float:
        return self.doubt.log_z

    @cached_property
    def moments(self) -> Array:
        """The rows m and v."""
        return self.scheme.reported(self.state)

    @cached_property
    def log_partition(self) -> float:
        """Φ; minus infinity where a failed run leaves it undefined.

        Without noise, real observations that pin the signal down have an infinite density.
        """
        is_exact = self.scheme.layers[0].is_noiseless
        if is_exact and not self.failure and self.scheme.is_recovered(self.moments):
            return np.inf
        try:
            with np.errstate(all="ignore"):
                value = self.scheme.free_entropy(self.state)
        except Inadmissible:
            return -np.inf
        return -np.inf if np.isnan(value) else value

    @cached_property
    def stability(self) -> float:
        """The method's stability number; infinite away from a fixed point."""
        if self.failure:
            return np.inf
        try:
            is_known = self.scheme.is_recovered(self.moments)
            return 0.0 if is_known else self.scheme.stability(self.state)
        except Inadmissible:  # The least push leaves the states that can be normalised.
            return np.inf

    @cached_property
    def objections(self) -> tuple[str, ...]:
        """Why this is no stable state, if it is not."""
        found = instability(self.failure, self.stability)
        return found or tuple(self.scheme.objections(self.state, self.stability))
