"""The one iteration loop: plain while that works, and then damped and accelerated."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.models.layers import Inadmissible, Layer


class Step(NamedTuple):
    """One undamped step from a state."""

    state: Array
    target: Array
    residual: float
    resolution: float
    """The residual that rounding alone would cause."""
    moments: Array
    """The means and the variances at the state."""
    direction: Array
    """The change from the state to the target, scaled so that its entries are comparable."""
    layers: tuple[Layer, ...] = ()
    """The laws at the state, which change while they are learned."""
    doubt: float = 0.0
    """The method's own largest error, in the units of the residual, if a step can tell it."""


class Map(Protocol):
    """What the loop iterates."""

    def step(self, state: Array) -> Step:
        """Take one step, or raise :class:`Inadmissible`."""


class Phase(NamedTuple):
    """A way to iterate, which lasts while the residual halves within ``patience`` steps."""

    damping: float
    memory: int
    patience: int


class Outcome(NamedTuple):
    """The last step, and why there was no other: an empty ``failure`` means convergence."""

    step: Step
    failure: str


# Anderson's method also finds unstable points, so it alternates with damping alone, which cannot.
_PLAIN, _FINISHING = Phase(0, 0, 8), Phase(0, 6, 8)
_CYCLE = (Phase(0.5, 8, 20), Phase(0.6, 0, 50), Phase(0.8, 12, 30), Phase(0.9, 0, 120))
_SHORTEST = 1e-6
"""An inadmissible step is halved down to this share, and then given up."""
_EXPLODED, _MISLED = 1e4, 10
"""A run returns to its best step once its residual is this many times larger: in any phase, and at
the end of an accelerated one."""
_LINEAR = 0.02
"""Below this residual a step is so nearly linear that it can be extrapolated."""
_WATCHED = 5  # Residuals, whose decay foretells the further ones.
_MOST_REMEMBERED = 8_000_000  # Entries of earlier states.


@dataclass(frozen=True)
class Settings:
    """How to iterate; see :func:`solve`."""

    damping: float | None = None
    tolerance: float = 1e-9
    max_iterations: int = 1000
    statistical: float = 0.0
    """Also stop once a step is this small a part of the posterior's standard deviation."""
    negligible: float = 0.0
    """Also stop once all the further steps add up to this part of the method's own error."""

    def is_met(self, step: Step) -> bool:
        """Whether a step is small enough."""
        mean, variance = step.moments
        noise = self.statistical and self.statistical * np.sqrt(
            variance.sum() / (mean @ mean + variance.sum() or 1)
        )
        return bool(step.residual <= max(self.tolerance, step.resolution, noise))


def iterate(
    scheme: Map,
    state: Array,
    settings: Settings,
    on_step: Callable[[Step], None],
    *,
    calm: bool = False,
) -> Outcome:
    """Seek a state whose undamped residual is within the tolerance.

    The damping is the weight of the old state. A number is used throughout. None starts plainly,
    or with damping alone if ``calm``, and moves on through the phases whenever the residual stalls.
    """
    is_adaptive = settings.damping is None
    phases = itertools.chain(_CYCLE[1:] if calm else [_PLAIN], itertools.cycle(_CYCLE))
    phase = next(phases) if settings.damping is None else Phase(settings.damping, 0, 0)
    room = max(2, _MOST_REMEMBERED // max(len(state), 1))
    recent: deque[Step] = deque(maxlen=1)
    best = step = _finite(scheme, state)
    goal, waited = np.inf, 0
    residuals: deque[float] = deque(maxlen=_WATCHED)
    for count in itertools.count(1):
        on_step(step)
        residuals.append(step.residual)
        if settings.is_met(step) or _remaining(residuals) < settings.negligible * step.doubt:
            return Outcome(step, "")
        if count >= settings.max_iterations:
            break
        best = min(best, step, key=lambda x: x.residual)
        goal, waited = (step.residual / 2, 0) if step.residual < goal else (goal, waited + 1)
        exploded = step.residual > _EXPLODED * max(best.residual, 1)
        stalled = is_adaptive and (waited >= phase.patience or exploded)
        is_creeping = (
            is_adaptive and phase == _PLAIN and waited and step is best and step.residual < _LINEAR
        )
        if stalled or is_creeping:
            if exploded or (phase.memory and step.residual > _MISLED * best.residual):
                step = best
            phase, goal, waited = next(phases) if stalled else _FINISHING, np.inf, 0
            recent = deque(maxlen=min(phase.memory, room) + 1)
        recent.append(step)
        try:
            step = _shortened(scheme, step, _proposal(recent, phase.damping), phase.damping)
        except Inadmissible as cause:
            if not is_adaptive or phase == _CYCLE[-1]:
                return Outcome(step, f"no step is admissible: {cause}")
            step, waited = best, phase.patience
    return Outcome(step, unfinished(step.residual, count))


def unfinished(residual: float, steps: int) -> str:
    """Say how a run ended that did not converge."""
    return f"the residual is {residual:.1e} after {steps} iterations"


def instability(failure: str, stability: float) -> tuple[str, ...]:
    """Say why the end of a run is no stable state, as far as its stability number shows that."""
    if failure:
        return (failure,)
    return (f"the stability number is {stability:.3g}, not below 1",) if stability >= 1 else ()


def _remaining(residuals: deque[float]) -> float:
    """Sum the steps from the last one on, as a geometric series. One lucky step does not count."""
    if (
        len(residuals) < _WATCHED
        or (rate := (residuals[-1] / residuals[0]) ** (1 / (_WATCHED - 1))) >= 1
    ):
        return np.inf
    return float(max(residuals[-1], rate * residuals[-2]) / (1 - rate))


def _proposal(recent: deque[Step], damping: float) -> Array:
    """Mix the recent steps so that their changes cancel (Anderson 1965), and damp the result."""
    last, weights = recent[-1], np.ones(1)
    if len(recent) > 1:
        differences = last.direction - np.array([x.direction for x in recent][:-1])
        gram = differences @ differences.T
        norms = np.sqrt(gram.diagonal()) + 1e-150
        if np.isfinite(gram).all():
            scaled = gram / norms / norms[:, None] + 1e-12 * np.eye(len(gram))
            earlier = np.linalg.solve(scaled, differences @ last.direction / norms) / norms
            weights = np.append(earlier, 1 - earlier.sum())
    # Differences from the last step keep a constant entry exactly as it is.
    points = [x.target + damping * (x.state - x.target) if damping else x.target for x in recent]
    return sum(
        (w * (x - points[-1]) for w, x in zip(weights[:-1], points, strict=False)), points[-1]
    )


def _shortened(scheme: Map, last: Step, proposal: Array, damping: float) -> Step:
    """Step from the proposal or, if that is inadmissible, from part of the way to the target."""
    share = 1 - damping
    while True:
        try:
            return _finite(scheme, proposal)
        except Inadmissible:
            if (share := share / 2) < _SHORTEST:
                raise
            proposal = last.state + share * (last.target - last.state)


def _finite(scheme: Map, state: Array) -> Step:
    with np.errstate(all="ignore"):
        step = scheme.step(state)
    if not np.abs(step.target).max(initial=0) < 1e150 or np.isnan(step.residual):
        raise Inadmissible("the iteration has diverged")
    return step
