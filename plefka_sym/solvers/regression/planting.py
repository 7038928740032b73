"""Whether a GLM may be in a hard phase, where iteration and sampling miss its heaviest state.

That state lies close to the unknown signal. So a known one is planted behind the same matrix, and
mean field starts both from it and from nothing.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from plefka_sym.errors import ConvergenceError, InputError
from plefka_sym.models.glm import GLM
from plefka_sym.solvers.estimate import Estimate
from plefka_sym.solvers.history import History, Iterate
from plefka_sym.solvers.mean_field.glm.methods import SCHEMES
from plefka_sym.solvers.mean_field.loop import Settings
from plefka_sym.solvers.mean_field.search import search
from plefka_sym.solvers.regression.suiting import choices, is_large

_FOUND = 0.01
"""A state with less of the prior's variance than this is the one at the signal."""
_SHARPNESS = 1e6
"""The precision of the start at the planted signal, over that of the prior."""
_ROUGHLY = Settings(tolerance=1e-3, max_iterations=200)
_DISTINCT = 2
"""The least ratio between the variances of two states."""


class _Widened(Exception):
    """The run from the planted signal has left it, and so need not go on."""


def hides_a_state(found: Estimate) -> bool:
    """Whether data like these have a narrower state than this one, which may weigh as much."""
    model, variance = found.model, found.moments[1].mean()
    assert isinstance(model, GLM)
    if (
        model.is_log_concave
        or not is_large(model)
        or variance < _FOUND * np.mean(model.layers[1].spread ** 2)
    ):
        return False

    def watch(step: Iterate) -> None:
        if _DISTINCT * step.variance.mean() > variance:
            raise _Widened

    # Some laws cannot be sampled, and some matrices suit neither method.
    with suppress(InputError, ConvergenceError, StopIteration, _Widened):
        method = next(x for x, _ in choices(model) if x != "adatap")
        kind, rng = SCHEMES[method], np.random.default_rng(0)
        x = model.prior.sample(model.size, rng=rng)
        y = model.channel.sample(model.coupling.onto(0, x) + found.offset, rng=rng)
        scheme = kind(planted := model.replace(y=y))
        informed = search(scheme, _ROUGHLY, History(callback=watch), scheme.near(x, _SHARPNESS))
        blind = search(kind(planted), _ROUGHLY, History())
        # Between two draws of the data, the gap in log Z varies as the root of their number.
        is_heavy = informed.log_partition > blind.log_partition - 2 * np.sqrt(len(y))
        return bool(is_heavy and _DISTINCT * informed.moments[1].sum() < blind.moments[1].sum())
    return False
