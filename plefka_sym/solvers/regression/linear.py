"""A GLM as a linear model: Gaussian factors on Fx, and a prior of a few components.

For a Gaussian channel that is the model itself. For any other, the factors are fitted by
expectation consistency, and the sampler's weights make up the difference.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from plefka_sym.channels import Likelihood
from plefka_sym.channels.binary import Classifier
from plefka_sym.matrices import Array
from plefka_sym.models.glm import GLM
from plefka_sym.priors.composite import Composite
from plefka_sym.solvers.regression.factors import Factors
from plefka_sym.solvers.sampling.running import FEWEST_SWEEPS

MOST_ENTRIES = 1e8
"""Of a dense table or its Gram matrix, which then takes 800 MB."""
MOST_SWAPS = 4
"""Swaps tried at a time, so that their cost does not grow with the support."""
_DEGREES = 4
"""Of Student's law, for an intercept. With few rows in a class, its posterior has a long tail."""
_STUDENT = math.lgamma(_DEGREES / 2) - math.lgamma((_DEGREES + 1) / 2) + math.log(_DEGREES / 2) / 2
_PER_COMPONENT, _PER_ENTRY, _PER_SWEEP = 600, 12, 2e4  # In operations of a matrix product.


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

    @cached_property
    def columns(self) -> Array:
        """B and r, in no more rows than they have columns."""
        precisions, targets, _ = self.factors
        rows = np.column_stack([self.model.coupling.dense, targets]) - self.centres
        rows *= np.sqrt(precisions)[:, None]
        return np.asarray(np.linalg.qr(rows, mode="r") if len(rows) > rows.shape[1] else rows)

    @cached_property
    def gram(self) -> Array:
        """The products of the ``columns``."""
        return np.asarray(self.columns.T @ self.columns)

    @property
    def likeliest(self) -> Array:
        """The mean of each site's heaviest component."""
        return np.asarray(self.means[np.arange(len(self.means)), self.weights.argmax(axis=1)])

    @property
    def expected_free(self) -> float:
        """How many sites the prior expects to have a continuous component."""
        return float(np.sum(self.weights * (self.variances > 0)))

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

    def input_moments(self, mean: Array, root: Array) -> tuple[Array, Array]:
        """Return the inputs' means and variances, if x has the covariance ``root.T @ root``."""
        moves = self.inputs(root) - self.centres[-1]
        return self.inputs(mean), np.einsum("ij,ij->j", moves, moves) + self.offset_variance

    def log_ratios(self, x: Array, rng: np.random.Generator) -> Array:
        """Return the log of the channel's weight over the factors', for each row of x."""
        precisions, targets, log_scale = self.factors
        shifts = rng.standard_t(_DEGREES, len(x)) * self.model.has_intercept
        z = self.inputs(x) + np.sqrt(self.offset_variance) * shifts[:, None]
        own = self.model.channel.log_density(self.model.y, z).sum(axis=1)
        if self.model.has_intercept:  # The normal density of the shift, over that of Student.
            own += (_DEGREES + 1) / 2 * np.log1p(shifts**2 / _DEGREES) - shifts**2 / 2 + _STUDENT
        return np.asarray(own - log_scale + (z - targets) ** 2 @ precisions / 2)
