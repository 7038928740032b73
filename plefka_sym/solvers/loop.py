"""The one iteration loop: plain while that works, and then damped and accelerated."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from plefka_sym.evaluation.matrices import Array
from plefka_sym.solvers.layers import Inadmissible


class Step(NamedTuple):
    """One undamped step from a state."""

    state: Array
    target: Array
    residual: float
    resolution: float
    """The residual that rounding alone would cause."""
    moments: Array
    """The means and the variances at the state."""
    metric: Callable[[Array], Array]
    """A linear map under which changes of this state are comparable."""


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
_OPENING = (Phase(0, 0, 8),)
_CYCLE = (Phase(0.5, 8, 20), Phase(0.6, 0, 50), Phase(0.8, 12, 30), Phase(0.9, 0, 120))
_SHORTEST = 1e-6


def iterate(
    scheme: Map,
    state: Array,
    *,
    damping: float | None,
    tolerance: float,
    max_iterations: int,
    on_step: Callable[[Step], None],
    calm: bool = False,
) -> Outcome:
    """Seek a state whose undamped residual is within the tolerance.

    ``damping`` is the weight of the old state. A number is used throughout; None starts plainly,
    or with damping alone if ``calm``, and moves on through the phases whenever the residual stalls.
    """
    phases = itertools.chain(_CYCLE[1:] if calm else _OPENING, itertools.cycle(_CYCLE))
    phase = next(phases) if damping is None else Phase(damping, 0, max_iterations)
    recent: deque[Step] = deque(maxlen=1)
    best = step = _finite(scheme, state)
    goal, waited = np.inf, 0
    for count in itertools.count(1):
        on_step(step)
        if step.residual <= max(tolerance, step.resolution):
            return Outcome(step, "")
        if count >= max_iterations:
            break
        best = min(best, step, key=lambda x: x.residual)
        goal, waited = (step.residual / 2, 0) if step.residual < goal else (goal, waited + 1)
        exploded = step.residual > 1e4 * max(best.residual, 1)
        if damping is None and (waited >= phase.patience or exploded):
            if exploded or (phase.memory and step.residual > 10 * best.residual):
                step = best
            phase, goal, waited = next(phases), np.inf, 0
            recent = deque(maxlen=phase.memory + 1)
        recent.append(step)
        try:
            step = _shortened(scheme, step, _proposal(recent, phase.damping), phase.damping)
        except Inadmissible as cause:
            if damping is not None or waited >= 2 * phase.patience or phase == _CYCLE[-1]:
                return Outcome(step, f"no step is admissible: {cause}")
            step, waited = best, phase.patience
    return Outcome(step, f"the residual is {step.residual:.1e} after {count} iterations")


def _proposal(recent: deque[Step], damping: float) -> Array:
    """Mix the recent steps so that their changes cancel (Anderson 1965), and damp the result."""
    last = recent[-1]
    state, target = last.state, last.target
    if len(recent) > 1:
        *earlier, latest = (last.metric(x.target - x.state) for x in recent)
        weights = np.linalg.lstsq((latest - np.array(earlier)).T, latest, rcond=1e-10)[0]
        for weight, step in zip(weights, recent, strict=False):
            state = state + weight * (step.state - last.state)
            target = target + weight * (step.target - last.target)
    return damping * state + (1 - damping) * target if damping else target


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
    if not (np.abs(step.target) < 1e150).all() or np.isnan(step.residual):
        raise Inadmissible("the iteration has diverged")
    return step
