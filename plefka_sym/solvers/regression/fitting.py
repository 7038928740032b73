"""Learning a GLM's parameters by expectation-maximisation, and fitting its channel's factors.

A weak *hyperprior*, which is a prior on the parameters, keeps the optimum finite. It acts as one
more site, spread evenly over the prior's components at the size that makes Fx as large as y.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.errors import Unsuitable
from plefka_sym.models.glm import GLM
from plefka_sym.priors.composite import Composite
from plefka_sym.solvers.estimate import Estimate
from plefka_sym.solvers.job import Job
from plefka_sym.solvers.regression.collapsed import Collapsed
from plefka_sym.solvers.regression.factors import LEAST_NOISE, Factors
from plefka_sym.solvers.regression.linear import Linear, component_table
from plefka_sym.solvers.regression.nearby import Nearby, draw_cost, log_weights
from plefka_sym.solvers.regression.supports import Supports
from plefka_sym.solvers.sampling.costs import LADDERS

_FAINT = 0.01
"""The weight of the hyperprior's Gaussian parts, unless y is labels, which may be separable."""
_LEAST_CAVITY = 0.02
"""The least share of the precision of a row's Fx that a few samples can tell from none."""
_MOST_STEPS = 200
"""Of a fit by exact sums, each of which goes over all the supports."""
_LEARNED, _FITTED = 1e-4, 1e-8
"""The change in the log evidence that ends such a fit: of parameters, and of the factors alone."""
_WATCHED = 6
"""Steps in which that change must have fallen, before its decay foretells the further ones."""
_SWEEPS = (*[2] * 25, *[4] * 4, 16)
"""In each step of learning from chains: few while the parameters travel, and then many."""
_REPEATS = 2
"""Each of those steps is taken this often, unless y is labels, whose steps are lengthened."""
_FIRST_DRAWS, _FEWEST_DRAWS = 4 * LADDERS, 32 * LADDERS
"""Near a state, the draws double in each step. The steps before the fewest only learn.

They are dealt evenly into groups, which stand for ladders.
"""
_COOLING, _COOLING_SWEEPS = np.geomspace(0.1, 3e-4, 30), 16
"""The noises that are forced on chains, over the variance of y, and the sweeps at each.

At the last one, a support that fits y closely stands out, however small the true noise is.
"""
_BOUNDING_DRAWS = 64 * LADDERS
"""To bound the evidence of such a support and its neighbours."""
_STRONG_ODDS = 10
"""What it must win by. Weaker odds are chance, on the flat ridge where effects trade for noise."""
_LAG, _LONGEST_STRETCH = 5, 0.3
"""The steps in which the factors follow a change of size, and the most that its log may change."""


class Fit:
    """One start's way to a model whose parameters all have values.

    Attributes
    ----------
    linear : Linear
        The model so far.
    starts : ndarray
        Configurations that are typical of its posterior, if that was sampled.
    """

    def __init__(self, model: GLM, prior: Composite, reference: Composite) -> None:
        self._size = float(np.mean(model.centred_y**2)) or 1.0
        self._hyperprior = _hyperprior(model, prior, reference)
        channel = model.channel
        channel = channel.with_noise(self._size / 2) if channel.unknown else channel
        model = model.replace(prior=prior, channel=channel)
        V = model.coupling.squares_onto(0, np.full(model.size, model.prior.second_moment))
        cavity = np.array([-V, model.observations.own[1]])
        self.linear = Linear(model, Factors.matching(model.observations, cavity))
        self.starts, self._first = self.linear.likeliest[None], self.linear

    @classmethod
    def each(cls, model: GLM) -> Iterator[Fit]:
        """Yield one for each start."""
        M, N = model.coupling.sizes
        priors = [model.prior]
        if model.prior.unknown:
            priors = model.prior.guesses(model.second_moment, M / N, N)
        return (cls(model, prior, priors[-1]) for prior in priors)

    @property
    def is_needed(self) -> bool:
        """Whether there is anything to learn or to fit."""
        model = self.linear.model
        return bool(model.prior.learned or model.channel.learned or not model.channel.is_gaussian)

    @property
    def has_chains(self) -> bool:
        """Whether chains did the learning, so that they can go on from the ``starts``."""
        return len(self.starts) > 1

    @property
    def exact_cost(self) -> float:
        """The usual work of a fit by exact sums, or of one sum if there is nothing to fit."""
        return Supports(self.linear).cost * (_MOST_STEPS / 2 if self.is_needed else 1)

    def adopt(self, state: Estimate) -> None:
        """Take the parameters that mean field has learned."""
        assert isinstance(state.model, GLM)
        self.linear = Linear(state.model)

    def exactly(self, job: Job, rival: float) -> None:
        """Iterate with exact sums, while the log evidence may yet reach another start's."""
        settled, last = _LEARNED if self.linear.model.prior.learned else _FITTED, np.inf
        changes: list[float] = []
        for left in reversed(range(_MOST_STEPS * self.is_needed)):
            found = Supports(self.linear)
            job.budget.spend(found.cost)
            changes.append(abs(found.log_partition - last))
            job.history.record(changes[-1], found.moments)
            last = found.log_partition
            is_hopeless = evidence(found) + _most_gain(changes, left) < rival
            if changes[-1] < settled or is_hopeless or job.budget.left < found.cost:
                return
            self._step(found.by_component()[:, :, None], *found.input_moments())

    def by_chains(self, job: Job) -> None:
        """Iterate with a few sweeps of some chains."""
        self.starts, labels = self.starts.repeat(LADDERS, axis=0), self.linear.model.channel.labels
        for sweeps in np.repeat(_SWEEPS, _REPEATS if labels is None else 1):
            self._learn(*self._swept(sweeps, job))

    def quieter(self, job: Job, rival: float, most: float) -> Fit | None:
        """Return a fit with less noise, if its log evidence is shown to be well above a rival's.

        With fewer rows than columns, a support may fit y closely while every part of it fits
        poorly. Learning then stops at an optimum that takes the missing effects for noise. So new
        chains learn the prior while the noise is forced down, and their best draw starts a fit.
        That is not tried if it may take more work than ``most``.
        """
        channel, (rows, size) = self.linear.model.channel, self.linear.model.coupling.sizes
        is_noisy = channel.learned and channel.variance > _COOLING[-1] * self._size
        if not (is_noisy and rows < size and self._first.is_sparse) or self._first.has_tails:
            return None
        half_fitted = np.arange(size)[None] < rows / 2
        if len(_COOLING) * _COOLING_SWEEPS * LADDERS * self._first.sweep_cost(half_fitted) > most:
            return None
        fit = copy.copy(self)
        fit.linear, fit.starts = self._first, self._first.likeliest[None].repeat(LADDERS, axis=0)
        steps = (x for x in fit._cooled(job) if x[1].model.channel.variance < channel.variance)
        _, fit.linear, fit.starts = max(steps, key=lambda x: x[0])
        fit.by_chains(job)
        return fit if fit._least_evidence(job) > rival + np.log(_STRONG_ODDS) else None

    def _cooled(self, job: Job) -> Iterator[tuple[float, Linear, Array]]:
        """At each forced noise, yield the best draw's log evidence, the model and that draw."""
        for noise in _COOLING * self._size:
            model = self.linear.model
            model = model.replace(channel=model.channel.with_noise(noise))
            self.linear = Linear(model, like=self.linear)
            system, x, fields = self._swept(_COOLING_SWEEPS, job)
            logs = log_weights(self.linear, fields[-LADDERS:, -model.size :].astype(int))
            yield logs.max() + _log_width(model), self.linear, self.starts[[logs.argmax()]]
            self._learn(system, x, fields)

    def _least_evidence(self, job: Job) -> float:
        """Return the log evidence of the chains' state. Importance sampling tends to err low."""
        system, _, fields = self._swept(_SWEEPS[-1], job)
        proposal = system.by_component(fields)[0].mean(axis=1).T
        job.budget.spend(_BOUNDING_DRAWS * draw_cost(self.linear, proposal))
        return evidence(Nearby(self.linear, proposal, _BOUNDING_DRAWS, job.rng))

    def near(self, state: Estimate, job: Job, most: float) -> Nearby | None:
        """Iterate with draws near a mean-field state, and return a sample if it is accurate.

        Otherwise nothing has changed, and the work was at ``most`` this much.
        """
        (fit := copy.copy(self)).adopt(state)
        proposal = fit.linear.model.prior.by_component(*state.tilts[1])[0].T
        cost, count = draw_cost(fit.linear, proposal), _FIRST_DRAWS
        while 2 * max(count, _FEWEST_DRAWS) * cost <= most:
            found = Nearby(fit.linear, proposal, count, job.rng)
            job.budget.spend(count * cost)
            if count >= _FEWEST_DRAWS:
                job.history.record(found.relative_error, found.moments)
                if not found.is_promising(job.accuracy):
                    break
                # While parameters are learned, the last step must have changed little too.
                drift = np.abs(found.probabilities - proposal).max() if fit.is_needed else 0
                if max(found.relative_error, drift) <= job.accuracy:
                    self.linear = fit.linear
                    return found
            if fit.is_needed:
                fit._learn(found.system, *found.resampled)
            proposal, count = found.probabilities, 2 * count
        return None

    def _swept(self, sweeps: int, job: Job) -> tuple[Collapsed, Array, Array]:
        """Move the chains on from the ``starts``, and return their draws and fields."""
        if not self.linear.can_sample(self.starts, job.budget.left):
            raise Unsuitable("too many effects are not zero for the budget to sample them")
        system = Collapsed(self.linear, self.starts)
        record = system.chains(self.starts, sweeps, job.rng)
        job.budget.spend(sweeps * LADDERS * (system.sweep_cost + system.measuring_cost))
        self.starts = record.x[-1]
        return system, np.concatenate(record.x), np.concatenate(record.fields)

    def _learn(self, system: Collapsed, x: Array, fields: Array) -> None:
        """Take a step from some draws, and the fields that they were drawn in."""
        self._step(system.by_component(fields), *self.linear.input_moments(x.mean(axis=0), x))

    def _step(self, posterior: Array, mean: Array, variance: Array) -> None:
        """Learn from the sites' (3, components, samples, sites), and from the inputs' moments."""
        old, model = self.linear, self.linear.model
        prior, channel, factors = model.prior, model.channel, old.factors
        cavity = factors.cavity(mean, variance, _LEAST_CAVITY)
        if prior.learned:
            extra = self._hyperprior.copy()
            extra[0] *= posterior.shape[2]
            posterior = np.concatenate([posterior, extra], axis=2)
            if channel.labels is None:
                prior = prior.fitted(posterior)
            else:
                prior, stretch = _fitted_to_labels(old, posterior, cavity)
                factors, cavity = factors.stretched(stretch), cavity * [[stretch**2], [stretch]]
        if channel.learned:
            squares = np.mean((model.y - mean) ** 2 + variance)
            channel = channel.with_noise(squares + LEAST_NOISE * self._size)
        model = model.replace(prior=prior, channel=channel)
        self.linear = Linear(model, Factors.matching(model.observations, cavity, factors), old)


def evidence(found: Estimate) -> float:
    """Return the log evidence that learning raises, up to a constant.

    It integrates over an intercept. At its best value, an intercept fits one direction of y
    exactly, and log Z then grows without bound as the noise of a wide table falls.
    """
    assert isinstance(found.model, GLM)
    return found.log_partition + _log_width(found.model)


def _log_width(model: GLM) -> float:
    """Return the log of the width of an intercept's posterior, as far as it is learned."""
    noise = model.channel.parameters["variance"] if model.channel.learned else 1
    return model.has_intercept * float(np.log(noise or 1)) / 2


def _hyperprior(model: GLM, prior: Composite, reference: Composite) -> Array:
    """Return the hyperprior as one more sample of the sites' (3, components, 1, sites)."""
    rows = np.array(component_table(reference, model.size)).swapaxes(1, 2)
    is_used = component_table(prior, model.size)[0].T > 0
    is_faint = (model.channel.labels is None) & (rows[2] > 0)
    rows[0] = is_used / is_used.sum() * np.where(is_faint, _FAINT, 1)
    return rows[:, :, None]


def _fitted_to_labels(linear: Linear, posterior: Array, cavity: Array) -> tuple[Composite, float]:
    """Return the next prior, and by what factor it is wider than a plain step would make it.

    Only the few rows near the border of the classes tell the signal's size, so plain steps in it
    creep. They are lengthened by what the effects would tell of it, over what those rows do.
    """
    model, effects, precisions = linear.model, linear.expected_free, linear.factors.precisions

    def fitted(size: float) -> Composite:
        return model.prior.fitted((posterior.T * [1, size, size**2]).T)  # type: ignore[no-any-return]

    # An intercept counts as one more effect. Under a flat prior that did not widen with them, the
    # evidence of separable labels would grow with their size for ever.
    size = np.sqrt(1 - model.has_intercept / (effects + 2))
    old, new = (x.components[2].max() for x in (model.prior, fitted(size)))
    told = 1 + cavity[1] ** 2 @ (precisions / (1 - cavity[0] * precisions))
    step = _LAG * np.log(new / old) * effects / told if old and new else 0
    stretch = float(np.exp(np.clip(step, -_LONGEST_STRETCH, _LONGEST_STRETCH)))
    return fitted(size * stretch), stretch


def _most_gain(changes: list[float], left: int) -> float:
    """Bound the sum of some further changes by twice their geometric series, if they do shrink."""
    recent = changes[1:][-_WATCHED:]
    if len(recent) < _WATCHED or not all(np.diff(recent) < 0):
        return np.inf
    return recent[-1] * min(left, 2 / (1 - recent[-1] / recent[-2]))
