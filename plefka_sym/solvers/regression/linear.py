"""A GLM as a linear model: Gaussian factors on Fx, and a prior of a few components.

For a Gaussian channel that is the model itself. For any other, the factors are fitted by
expectation consistency, and the sampler's weights make up the difference.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.channels import Likelihood
from plefka_sym.channels.binary import Classifier
from plefka_sym.models.glm import GLM
from plefka_sym.priors.composite import Composite
from plefka_sym.solvers.regression.factors import LEAST_NOISE, Factors
from plefka_sym.solvers.sampling.running import FEWEST_SWEEPS

MOST_ENTRIES = 1e8
"""Of a dense table or its Gram matrix, which then takes 800 MB."""
MOST_SWAPS = 4
"""Swaps tried at a time, so that their cost does not grow with the support."""
_DEGREES = 4
"""Of Student's law, for an intercept. With few rows in a class, its posterior has a long tail."""
_STUDENT = math.lgamma(_DEGREES / 2) - math.lgamma((_DEGREES + 1) / 2) + math.log(_DEGREES / 2) / 2
"""The log of the normal density at 0, over Student's."""
_PER_COMPONENT, _PER_ENTRY, _PER_SWEEP = 600, 12, 2e4
"""The operations of a matrix product: to weigh a component, to update an entry, and to start."""


def component_table(prior: Composite, size: int) -> Array:
    """Return the weights, means and variances, each with a row for each site."""
    table = prior.components
    return np.broadcast_to(table.reshape(3, -1, table.shape[-1]), (3, size, table.shape[-1]))


def is_linear(model: GLM) -> bool:
    """Whether the prior has components, the channel is noisy and not even, and F can be held."""
    channel, (M, N) = model.channel, model.coupling.sizes
    if channel.is_gaussian:
        is_smooth = channel.variance is None or channel.variance > 0
    else:
        has_density = isinstance(channel, Classifier | Likelihood)
        is_smooth = has_density and not (channel.is_even or model.layers[0].is_scale_free)
    return is_smooth and isinstance(model.prior, Composite) and max(M, N) * N <= MOST_ENTRIES


class Linear:
    """The posterior P(x) exp(−|Bx − r|²/2), where ``columns`` is B with r beside it.

    An intercept has a flat prior, so it is integrated out by centring under the factors' weights.
    ``like`` is the same model with other parameters, whose factorisation may serve again.

    Attributes
    ----------
    weights, logs, means, variances : ndarray
        The prior's components, with a row for each site. ``logs`` are those of the weights.
    has_tails : bool
        Whether a component is exponential, and so cannot be integrated out.
    """

    def __init__(self, model: GLM, factors: Factors | None = None, like: Linear | None = None):
        self.model = model
        self.factors = factors or Factors.matching(
            model.observations, np.zeros((2, model.layers[0].size))
        )
        weights, self.means, self.variances = component_table(model.prior, model.size)
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        self.has_tails = bool(model.prior.sides.any())
        with np.errstate(divide="ignore"):
            self.logs = np.log(self.weights)
        if like is not None and model.channel.is_gaussian:  # Only the noise can have changed.
            ratio = self.factors.precisions[0] / like.factors.precisions[0]
            self.columns, self.gram = like.columns * np.sqrt(ratio), like.gram * ratio

    @cached_property
    def centres(self) -> Array:
        """What is subtracted from each column of F, and last from the targets."""
        precisions, targets, _ = self.factors
        shares = self.model.has_intercept * precisions / precisions.sum()
        return np.append(shares @ self.model.coupling.dense, shares @ targets)

    def centred(self) -> Array:
        """Return F, less its ``centres``."""
        return np.asarray(self.model.coupling.dense - self.centres[:-1])

    def whitened(self) -> Array:
        """Return B and r with a row for each observation, in units of its factor's width."""
        precisions, targets, _ = self.factors
        rows = np.column_stack([self.centred(), targets - self.centres[-1]])
        rows *= np.sqrt(precisions)[:, None]
        return np.asarray(rows)

    @cached_property
    def columns(self) -> Array:
        """B and r, in no more rows than they have columns."""
        rows = self.whitened()
        return np.asarray(np.linalg.qr(rows, mode="r") if len(rows) > rows.shape[1] else rows)

    @cached_property
    def gram(self) -> Array:
        """The products of the ``columns``."""
        return np.asarray(self.columns.T @ self.columns)

    @property
    def heaviest(self) -> tuple[Array, Array]:
        """The index, in the prior's tables, of each site's heaviest component."""
        return np.arange(len(self.weights)), self.weights.argmax(axis=1)

    @property
    def likeliest(self) -> Array:
        """The mean of that component."""
        return np.asarray(self.means[self.heaviest])

    @property
    def is_sparse(self) -> bool:
        """Whether that component is an atom, at every site."""
        return not self.variances[self.heaviest].any()

    @property
    def expected_free(self) -> float:
        """How many sites the prior expects to have a continuous component."""
        return float(np.sum(self.weights * (self.variances > 0)))

    def choices(self, probabilities: Array, count: int, rng: np.random.Generator) -> Array:
        """Draw some rows of components, each site's on its own from its row of probabilities."""
        bounds = np.cumsum(probabilities[:, :-1], axis=1)
        return np.asarray(np.sum(rng.random((count, len(bounds), 1)) > bounds, axis=2))

    @property
    def has_enough_noise(self) -> bool:
        """Whether a sample would keep its digits, in the Gram matrix and in its variances."""
        signal = np.sum(self.columns[:, -1] ** 2) / len(self.factors.targets)
        return bool(signal * LEAST_NOISE < 2)  # With room for a learned noise at its floor.

    def can_sample(self, x: Array, budget: float) -> bool:
        """Whether a budget allows any sampling near some configurations."""
        return FEWEST_SWEEPS * self.sweep_cost(x) <= budget

    def sweep_cost(self, x: Array) -> float:
        """Return the work in drawing every site once, near the prior or some configurations."""
        free = max(self.expected_free + 1, np.count_nonzero(x) / len(x) * self.variances.any())
        each = _PER_COMPONENT * self.weights.shape[1] * (1 + min(free, MOST_SWAPS) / 2)
        if self.has_tails:  # Their sites are held, and are dearer to weigh.
            return float(self.model.size * (3 * each + 2 * _PER_ENTRY * free) + _PER_SWEEP)
        return float(self.model.size * (each + _PER_ENTRY * free**2) + _PER_SWEEP)

    @property
    def offset_variance(self) -> float:
        """The variance of the intercept, given x."""
        return float(self.model.has_intercept / self.factors.precisions.sum())

    def offsets(self, x: Array) -> Array:
        """Return the mean intercept for each row of x."""
        return np.asarray(self.centres[-1] - x @ self.centres[:-1])

    def inputs(self, x: Array) -> Array:
        """Return the channel's mean inputs for each row of x."""
        return np.asarray(x @ self.model.coupling.dense.T + self.offsets(x)[..., None])

    def input_moments(self, mean: Array, x: Array) -> tuple[Array, Array]:
        """Return the inputs' means and variances, from the mean of x and some draws of it."""
        return self.inputs(mean), self.inputs(x).var(axis=0) + self.offset_variance

    def log_ratios(self, x: Array, rng: np.random.Generator) -> Array:
        """Return the log of the channel's weight over the factors', for each row of x."""
        precisions, targets, log_scale = self.factors
        shifts = rng.standard_t(_DEGREES, len(x)) * self.model.has_intercept
        z = self.inputs(x) + np.sqrt(self.offset_variance) * shifts[:, None]
        own = self.model.channel.log_density(self.model.y, z).sum(axis=1)
        if self.model.has_intercept:  # The normal density of the shift, over that of Student.
            own += (_DEGREES + 1) / 2 * np.log1p(shifts**2 / _DEGREES) - shifts**2 / 2 + _STUDENT
        return np.asarray(own - log_scale + (z - targets) ** 2 @ precisions / 2)
