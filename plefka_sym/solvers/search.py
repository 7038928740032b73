"""Running a scheme: from one start or, where there may be several states, from a few."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plefka_sym.errors import ConvergenceError
from plefka_sym.evaluation.matrices import Array
from plefka_sym.solvers import starts
from plefka_sym.solvers.couplings import Vectors
from plefka_sym.solvers.layers import Inadmissible
from plefka_sym.solvers.loop import Step, iterate
from plefka_sym.solvers.scheme import Scheme

_ALWAYS_SEARCHED = 200
"""Up to this many sites, other starts are cheap enough to try whenever several states may exist."""


class Iterate(NamedTuple):
    """What a callback sees after each step."""

    iteration: int
    residual: float
    mean: Array
    variance: Array


@dataclass
class History:
    """The residual and the mean variance after each step, over all the starts that were tried."""

    residuals: list[float] = field(default_factory=list)
    variances: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.residuals)

    def plot(self, ax: Any = None) -> Any:
        """Draw the residual against the iteration, and return the Axes."""
        from plefka_sym.render.runs import plot_history

        return plot_history(self, ax)


@dataclass(frozen=True)
class Settings:
    """How to iterate; see :func:`solve`."""

    damping: float | None = None
    tolerance: float = 1e-9
    max_iterations: int = 1000
    callback: Callable[[Iterate], object] | None = None


@dataclass(eq=False)
class Point:
    """Where one run ended. What is costly to know about it is computed when first asked for."""

    scheme: Scheme
    state: Array
    residual: float
    failure: str
    twins: int = 1
    """How many distinct runs ended with this free entropy."""

    @cached_property
    def moments(self) -> Array:
        """The rows m and v."""
        return self.scheme.reported(self.state)

    @cached_property
    def free_entropy(self) -> float:
        """Φ; minus infinity where a failed run leaves it undefined."""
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
        mean, variance = self.moments
        is_recovered = variance.mean() < 1e-15 * np.mean(mean**2)  # Only rounding is left.
        return 0.0 if is_recovered else self.scheme.stability(self.state)

    @cached_property
    def objections(self) -> tuple[str, ...]:
        """Why this is no stable state, if it is not."""
        if self.failure:
            return (self.failure,)
        if self.stability >= 1:
            return (f"the stability number is {self.stability:.3g}, not below 1",)
        return tuple(self.scheme.objections(self.state, self.stability))


def search(
    scheme: Scheme, settings: Settings, history: History, start: Vectors | None = None
) -> Point:
    """Return the best fixed point found: a stable one if possible, and then that of highest Φ.

    A given start, or a given damping, asks for one plain run.
    """

    def run(tilts: Vectors, *, calm: bool = False) -> Point:
        return _run(scheme, tilts, settings, history, calm)

    if start is not None:
        return run(start)
    if scheme.model.is_inference:
        is_blind = scheme.layers[0].law.is_even and not scheme.layers[1].centre.any()
        return run(starts.spectral_tilts(scheme) if is_blind else starts.neutral_tilts(scheme))
    first = run(starts.neutral_tilts(scheme))
    if settings.damping is not None or all(layer.law.is_gaussian for layer in scheme.layers):
        return first
    direction, gain, order = starts.ordered_direction(scheme)
    is_symmetric = starts.reflective_sites(scheme).all()
    is_bounded = all(layer.extent is not None for layer in scheme.layers)
    may_order = (gain > 0.9 or not is_bounded) and (
        order > 1.5 or scheme.model.size <= _ALWAYS_SEARCHED
    )
    if not (may_order or first.failure or (gain > 0.9 and is_symmetric and first.objections)):
        return first
    points = [first]
    for sign in (1, -1)[: 2 - is_symmetric]:
        means = [layer.centre + sign * x for layer, x in zip(scheme.layers, direction, strict=True)]
        points.append(run(starts.mean_field_tilts(scheme, means), calm=bool(first.failure)))
    return _best(points)


def _run(scheme: Scheme, tilts: Vectors, settings: Settings, history: History, calm: bool) -> Point:
    def on_step(step: Step) -> None:
        mean, variance = step.moments
        history.residuals.append(step.residual)
        history.variances.append(float(variance.mean()))
        if settings.callback:
            settings.callback(Iterate(len(history), step.residual, mean, variance))
        if step.residual > settings.tolerance:
            scheme.learn(step.target)

    try:
        step, failure = iterate(
            scheme,
            scheme.start(tilts),
            damping=settings.damping,
            tolerance=settings.tolerance,
            max_iterations=settings.max_iterations,
            on_step=on_step,
            calm=calm,
        )
    except Inadmissible as cause:
        raise ConvergenceError(f"{scheme.name} cannot start: {cause}") from None
    failure = failure or scheme.misfit(step.state)
    return Point(scheme, step.state, step.residual, failure)


def _best(points: list[Point]) -> Point:
    distinct: list[Point] = []
    for point in (x for x in points if not x.failure):
        scale = np.sqrt(np.mean(point.moments[0] ** 2 + point.moments[1]))
        if all(np.abs(point.moments[0] - x.moments[0]).max() > 1e-4 * scale for x in distinct):
            distinct.append(point)
    if len(distinct) <= 1:
        return distinct[0] if distinct else min(points, key=lambda x: x.residual)
    ranked = sorted(distinct, key=lambda x: -round(x.free_entropy, 7))
    best = next((x for x in ranked if not x.objections), distinct[0])
    first, gain = points[0], points[0].scheme.decisive_gain
    if gain and first.stability < 1 and best.free_entropy < first.free_entropy + gain:
        best = first
    best.twins = sum(
        bool(np.isclose(x.free_entropy, best.free_entropy, 1e-10, 1e-9)) for x in ranked
    )
    return best
