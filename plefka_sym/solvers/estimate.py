"""What any method finds. A :class:`Solution` shows it to users."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.errors import InputError
from plefka_sym.models.glm import GLM
from plefka_sym.models.models import Model
from plefka_sym.solvers.regression.factors import cavity_of

OPERATIONS_PER_SECOND = 4e10
"""Work is counted in operations of a matrix product. Two cores do about this many in a second."""


class State(NamedTuple):
    """One of a model's states: its share of Z, and the sites' means within it."""

    weight: float
    mean: Array


class Estimate(ABC):
    """Means, variances and log Z. Costly fields are worked out when first asked for."""

    method: str
    model: Model
    order: int | None = None
    is_local = False
    """Whether this is one state, whose error cannot see any other."""
    is_partial = False
    """Whether an explanation that may be better was too costly to weigh."""
    failure = ""
    """Why an iteration found no fixed point."""
    residual = 0.0

    @property
    @abstractmethod
    def moments(self) -> Array:
        """The rows m and v, with an entry for each scalar site or each indicator."""

    @property
    @abstractmethod
    def log_partition(self) -> float:
        """log Z."""

    @abstractmethod
    def marginals(self) -> list[Array]:
        """Return each reported layer's state probabilities."""

    @abstractmethod
    def covariance(self) -> Array:
        """Return the covariance between all the entries of the mean."""

    @property
    def errors(self) -> Array:
        """An estimate of each mean's error, or one number for all: good for the largest of them."""
        return np.zeros(())

    @property
    def log_partition_error(self) -> float:
        """An estimate of the error of log Z. A local one has the sign of the correction to make."""
        return 0.0

    @property
    def relative_error(self) -> float:
        """The largest error, in units of each site's spread."""
        if self.is_partial:
            return np.inf
        if not self.errors.any():
            return 0.0
        return float(
            np.max(self.errors / self.model.units) if np.isfinite(self.errors).all() else np.inf
        )

    def is_reliable(self, accuracy: float) -> bool:
        """Whether the run has ended well, with every mean's estimated error within an accuracy."""
        return not self.failure and self.relative_error <= accuracy

    @property
    def states(self) -> Sequence[State]:
        """The states that were told apart, heaviest first."""
        return [State(1.0, self.moments[0])]

    @property
    def stability(self) -> float:
        """A number that is below 1 at a stable fixed point; 0 where there is none to test."""
        return 0.0

    @property
    def objections(self) -> tuple[str, ...]:
        """Why this is no stable state, if it is not."""
        return ()

    @property
    def rival(self) -> float | None:
        """By how much log Z is lower in the second state."""
        first, *others = self.states
        return float(np.log(first.weight / others[0].weight)) if others else None

    @property
    def single(self) -> Estimate:
        """The one state that this consists of, or else this itself."""
        return self

    @property
    def degeneracy(self) -> int:
        """How many states a symmetry relates to this one, where it is one of them."""
        return 1

    @property
    def probability_error(self) -> float:
        """An estimate of the largest error of a state's probability."""
        return min(self.relative_error * (2 if self.model.is_inference else 1), 1)

    @property
    def cavity(self) -> Array:
        """For a GLM, the tilt (−V, ω) that the other observations put on each one's input.

        Unless a method knows better, it is the one that gives the posterior's own two moments.
        """
        assert isinstance(self.model, GLM)
        F = self.model.coupling.dense
        variances = np.maximum(np.einsum("ij,ij->i", F @ self.covariance(), F), 0)
        return cavity_of(self.model.observations, F @ self.moments[0] + self.offset, variances)

    @property
    def offset(self) -> float:
        """For a GLM, the constant that goes with its centred columns."""
        return float(self.model.layers[0].own[1, 0]) if self.model.is_inference else 0.0

    @property
    def tilts(self) -> list[Array]:
        """Each layer's tilt."""
        raise InputError(f"this {self.method} solution has no tilts; name a mean-field method")


def central_limit_errors(model: Model, variances: Array) -> Array:
    """Return the errors that a GLM's means get from taking sums over its rows to be Gaussian."""
    share = np.log(model.size + 1) / (2 * model.layers[0].size)
    return np.asarray(np.sqrt(variances * share) * (not model.is_gaussian))
