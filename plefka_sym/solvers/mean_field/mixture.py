"""Mean-field states, each solved as well as it need be, and mixed by their weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.errors import ConvergenceError, Unsuitable
from plefka_sym.models.couplings import MAX_DENSE_SIDE
from plefka_sym.models.models import Model
from plefka_sym.solvers.estimate import OPERATIONS_PER_SECOND, Estimate, State
from plefka_sym.solvers.history import History
from plefka_sym.solvers.job import Budget, Job
from plefka_sym.solvers.mean_field.adatap import AdaTap
from plefka_sym.solvers.mean_field.amp import Amp
from plefka_sym.solvers.mean_field.bethe import Propagation
from plefka_sym.solvers.mean_field.loop import Settings
from plefka_sym.solvers.mean_field.point import Point
from plefka_sym.solvers.mean_field.scheme import Scheme
from plefka_sym.solvers.mean_field.search import distinct, search
from plefka_sym.solvers.mean_field.starts import tilts_with_reaction
from plefka_sym.solvers.mean_field.tap import Tap

_STEPS = 8
"""From a cheaper method's answer, a state and its error take about this many steps' work."""
_FOR_LOG_Z = OPERATIONS_PER_SECOND
"""Once the means are accurate, about a second more may go into log Z."""
_HOPELESS = 0.5
"""Where second order errs by this share of the spread, the series is no longer converging."""
_LEFT_BY_DRESSING = 0.4
"""Of adaTAP's error, the dressed terms leave about a sixth on the SK model. This errs high."""


class Corrected(Point):
    """An adaTAP state with its dressed terms, which tilt each site a little further."""

    def __init__(self, point: Point, scheme: AdaTap) -> None:
        self._point, self._correction = point, scheme.correction(point.state)
        push = scheme.coupling.split(self._correction.mean / np.maximum(point.moments[1], 1e-100))
        tilts = [tilt + np.array([0 * b, b]) for tilt, b in zip(point.tilts, push, strict=True)]
        super().__init__(scheme, scheme.start(tilts), point.residual, "")
        self.stability, self.objections = point.stability, point.objections
        self.log_partition = point.log_partition + self._correction

    @property
    def errors(self) -> Array:
        return np.asarray(
            _LEFT_BY_DRESSING * np.abs(self._correction.mean) + self._correction.mean_error
        )

    @property
    def log_partition_error(self) -> float:
        return _LEFT_BY_DRESSING * self._correction

    def covariance(self) -> Array:
        return self._point.covariance()


class Mixture(Estimate):
    """Several states, each with the weight that its free entropy gives it."""

    def __init__(self, parts: Sequence[Estimate]) -> None:
        self.parts = sorted(parts, key=lambda x: -x.log_partition)
        first = self.parts[0]
        self.model, self.method, self.order = first.model, first.method, first.order
        self.residual, self.failure = first.residual, first.failure
        self._weights = np.exp([x.log_partition - self.log_partition for x in self.parts])
        self.means = np.array([x.moments[0] for x in self.parts])

    @cached_property
    def log_partition(self) -> float:
        return float(np.logaddexp.reduce([x.log_partition for x in self.parts]))

    @cached_property
    def moments(self) -> Array:
        mean, within = np.tensordot(self._weights, [x.moments for x in self.parts], 1)
        return np.array([mean, within + self._weights @ (self.means - mean) ** 2])

    @property
    def states(self) -> Sequence[State]:
        return [
            State(float(w), mean) for w, mean in zip(self._weights, self.means, strict=True) if w
        ]

    @cached_property
    def log_partition_error(self) -> float:
        return float(self._weights @ [x.log_partition_error for x in self.parts])

    @cached_property
    def errors(self) -> Array:
        """Each state's own errors, and the change that its neglected terms make to the weights."""
        logs = np.array([x.log_partition + x.log_partition_error for x in self.parts])
        if not np.isfinite(logs).all():
            return np.array(np.inf)
        shifted = np.exp(logs - np.logaddexp.reduce(logs))
        own = sum(
            w * x.errors
            for w, x in zip(np.maximum(self._weights, shifted), self.parts, strict=True)
        )
        return np.asarray(own + np.abs((shifted - self._weights) @ self.means))

    @property
    def stability(self) -> float:
        return self.parts[0].stability

    @property
    def objections(self) -> tuple[str, ...]:
        return self.parts[0].objections

    @property
    def single(self) -> Estimate:
        return self.parts[0] if len(self.parts) == 1 else self

    @property
    def tilts(self) -> list[Array]:
        return self.parts[0].tilts if len(self.parts) == 1 else super().tilts

    def marginals(self) -> list[Array]:
        layers = zip(*(x.marginals() for x in self.parts), strict=True)
        return [np.tensordot(self._weights, tables, 1) for tables in layers]

    def covariance(self) -> Array:
        apart = self.means - self.moments[0]
        within = sum(w * x.covariance() for w, x in zip(self._weights, self.parts, strict=True))
        matrix = within + apart.T * self._weights @ apart
        np.fill_diagonal(matrix, self.moments[1])
        return np.asarray(matrix)


def mixed(model: Model, starts: Array, job: Job, allowed: float) -> Mixture | None:
    """Solve the states by ever costlier methods, until accurate or ``allowed`` is spent.

    Once the means are accurate, a little more work goes into log Z.
    """
    best, settings = None, job.settings
    purse, spare = Budget(allowed / len(starts)), _FOR_LOG_Z / len(starts) ** 2

    def shortfall(mixture: Mixture) -> tuple[float, float]:
        return max(mixture.relative_error, job.accuracy), abs(mixture.log_partition_error)

    for method in _methods(model, purse):
        job.show(f"Solving {len(starts)} states" if starts[1:].size else "Solving the state", None)
        before = len(job.history)
        most = min(settings.max_iterations, int(max(purse.left, 0) / method.cost) + _STEPS)
        parts = _states(method, starts, replace(settings, max_iterations=most), job.history)
        work = method.cost * (len(job.history) - before + _STEPS / 2)
        job.budget.spend(work)
        purse.spend(work / len(starts))
        spare -= work / len(starts)
        if parts and (best is None or shortfall(Mixture(parts)) < shortfall(best)):
            best = Mixture(parts)
            starts = best.means
        if best and (max(shortfall(best)) <= job.accuracy or best.relative_error >= _HOPELESS):
            break
        if best and best.relative_error <= job.accuracy:
            purse.spend(purse.left - min(spare, job.budget.left))
        # Later methods cost more a step, and need only be well within the accuracy.
        settings = replace(settings, tolerance=max(settings.tolerance, job.accuracy / 100))
    return best


def solved(
    method: Scheme | Propagation, start: Array, settings: Settings, history: History
) -> Estimate:
    """Run a method from some means."""
    if isinstance(method, Propagation):
        return method.run(settings, history, method.start(start))
    return search(method, settings, history, tilts_with_reaction(method, start))


def _states(
    method: Scheme | Propagation, starts: Array, settings: Settings, history: History
) -> list[Estimate]:
    """Return the stable states; none if any start fails, as the others' weights would be wrong."""
    found = []
    try:
        for start in starts:
            found.append(solved(method, start, settings, history))
            if found[-1].failure:
                return []
    except ConvergenceError:
        return []
    stable = (x for x in distinct(found) if not x.objections)
    return [
        Corrected(x, method) if isinstance(method, AdaTap) and isinstance(x, Point) else x
        for x in stable
    ]


def _methods(model: Model, purse: Budget) -> Iterator[Scheme | Propagation]:
    """Yield the methods that the work left for each state allows, cheapest first."""
    coupling, costly = model.coupling, []
    if coupling.is_constrained:
        yield Propagation(model)
    if coupling.is_scalar:
        yield Amp(model)
        if model.size <= MAX_DENSE_SIDE and (adatap := AdaTap(model)).cost <= purse.left / _STEPS:
            costly.append(adatap)
    for order in (4, 6) if coupling.is_scalar else (2, 3, 4):
        tap = None
        with suppress(Unsuitable):
            tap = Tap(model, order, budget=purse.left / _STEPS)
        if costly and (tap is None or costly[0].cost < tap.cost):
            yield costly.pop()
        if tap is None:
            break
        yield tap
    yield from (x for x in costly if x.cost <= purse.left / _STEPS)
