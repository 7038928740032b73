"""Running a method that was named, from one start or from a batch."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from plefka_sym.arrays import Array
from plefka_sym.errors import ConvergenceError, InputError
from plefka_sym.expansion.expansion import Expansion
from plefka_sym.models.couplings import Vectors
from plefka_sym.models.glm import GLM
from plefka_sym.models.layers import Inadmissible
from plefka_sym.models.models import Model
from plefka_sym.solvers.batch import Solutions
from plefka_sym.solvers.estimate import Estimate
from plefka_sym.solvers.exact.cheapest import exact
from plefka_sym.solvers.history import History
from plefka_sym.solvers.job import Job
from plefka_sym.solvers.mean_field.adatap import AdaTap
from plefka_sym.solvers.mean_field.amp import Amp
from plefka_sym.solvers.mean_field.ascent import ascend, ascend_one, can_ascend
from plefka_sym.solvers.mean_field.basins import find_basins
from plefka_sym.solvers.mean_field.bethe import Propagation
from plefka_sym.solvers.mean_field.glm import methods as glm
from plefka_sym.solvers.mean_field.point import Point
from plefka_sym.solvers.mean_field.scheme import Scheme
from plefka_sym.solvers.mean_field.search import search
from plefka_sym.solvers.mean_field.tap import Tap
from plefka_sym.solvers.mean_field.vamp import Vamp
from plefka_sym.solvers.normalisable import check_normalisable
from plefka_sym.solvers.regression.default import exactly, regress
from plefka_sym.solvers.regression.linear import is_linear
from plefka_sym.solvers.sampling.running import check_affordable, sampling
from plefka_sym.solvers.solution import Solution

_SCHEMES: dict[str, type[Scheme]] = {"tap": Tap, "amp": Amp, "vamp": Vamp, "adatap": AdaTap}
MEAN_FIELD = (*_SCHEMES, "bethe")
METHODS = (*MEAN_FIELD, "sample", "exact")
_HALVINGS = 20
"""These leave a millionth of a start."""


def run_method(model: Model, method: str, job: Job, start: Any, **options: Any) -> Estimate:
    """Run one method. ``start`` is the user's own, which may be a solution with tilts."""
    check_normalisable(model)
    if method == "exact":
        return (
            exactly(model, job.budget.left)
            if isinstance(model, GLM)
            else exact(model, job.budget.left)
        )
    if method == "sample" and isinstance(model, GLM) and is_linear(model):
        return regress(model, job, None)
    if method == "sample":
        check_affordable(model, job.budget.left)
        states, _, _, work = find_basins(model, job.rng, job.start)
        job.budget.spend(work)
        return deque(sampling(model, states, job, lambda x: x.relative_error), maxlen=1)[0][0]
    if method == "bethe":
        propagation = Propagation(model)
        settings = job.settings
        if propagation.is_forest and settings.damping is None:
            # Undamped messages are exact once they have crossed the forest, one edge a step.
            settings = replace(
                settings, damping=0, max_iterations=max(settings.max_iterations, model.size)
            )
        return propagation.run(settings, job.history, propagation.start(job.start))
    scheme = _scheme(model, method, job, **options)
    tilts = _tilts(scheme, start, job.start)
    if tilts and job.settings.damping is None and can_ascend(scheme):
        return ascend_one(scheme, tilts, job.settings, job.history)
    point = _searched(scheme, job, tilts)
    if point.failure and method == "adatap" and isinstance(model, GLM):
        from plefka_sym.solvers.mean_field.glm.double_loop import climb

        return climb(model, job, tilts) or point
    return point


def _searched(scheme: Scheme, job: Job, tilts: Vectors | None) -> Point:
    """Search from a user's start. As any step is, it is shortened until the method can take it."""
    for _ in range(_HALVINGS if tilts else 0):
        with suppress(ConvergenceError):
            return search(scheme, job.settings, job.history, tilts)
        tilts = [(x + y) / 2 for x, y in zip(tilts or (), scheme.neutral(), strict=True)]
    return search(scheme, job.settings, job.history, tilts)


def batch(model: Model, method: str | None, job: Job, **options: Any) -> Solutions:
    """Solve from each row of the job's start: all at once if the method can, and else in turn."""
    if method not in MEAN_FIELD:
        raise InputError(
            f"a batch of starts is for {', '.join(MEAN_FIELD)}; name one, or give an order"
        )
    assert job.start is not None
    check_normalisable(model)
    is_watched = job.history.callback is not None  # It sees one start at a time.
    if (
        method == "tap"
        and not is_watched
        and can_ascend(tap := _scheme(model, method, job, **options))
    ):
        ends = ascend(tap, tap.near(job.start), job.settings)
        return Solutions.of_ends(tap, ends, job.accuracy)
    solutions = []
    for means in job.start:
        own = replace(job, start=means, history=History(callback=job.history.callback))
        source = run_method(model, method, own, None, **options)
        solutions.append(Solution.of(source, own.history, job.accuracy))
    return Solutions.of(solutions)


def _scheme(
    model: Model,
    method: str,
    job: Job,
    order: int | None = None,
    expansion: Expansion | None = None,
    spectrum: Any = None,
) -> Scheme:
    kind: Callable[..., Scheme] = (glm.SCHEMES if isinstance(model, GLM) else _SCHEMES)[method]
    if method == "tap":
        return kind(model, order, None if expansion is None else expansion.series, job.budget.left)
    return kind(model, spectrum) if method == "vamp" else kind(model)


def _tilts(scheme: Scheme, start: Any, means: Array | None) -> Vectors | None:
    """Turn a user's start into tilts: a solution's own, if it has any that fit."""
    if (
        isinstance(start, Solution)
        and means is not None
        and start.model.coupling.sizes == scheme.coupling.sizes
        and np.array_equal(start.mean.ravel(), means)  # Matching the labels moved no site.
    ):
        with suppress(InputError, Inadmissible):
            scheme.all_moments(np.concatenate(start.tilts, axis=None))  # Its prior may be another.
            return start.tilts
    return None if means is None else scheme.near(means)
