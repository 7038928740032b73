"""Where an iteration starts, and which symmetries its answer may have broken."""

from __future__ import annotations

import numpy as np

from plefka_sym.errors import InputError
from plefka_sym.matrices import Array
from plefka_sym.models.couplings import Vectors, connected_parts
from plefka_sym.models.layers import Inadmissible, Layer
from plefka_sym.models.models import Model
from plefka_sym.solvers.eigen import largest_eigenvalue
from plefka_sym.solvers.mean_field.scheme import Scheme


def mean_field_tilts(scheme: Scheme, means: Vectors) -> list[Array]:
    """Return the tilts that these means exert, with any precision that the priors need to exist."""
    tilts, fields = [], scheme.coupling.fields([m.T for m in means])
    for layer, field, m in zip(scheme.layers, fields, means, strict=True):
        bound = layer.law.min_precision - layer.own[0]
        a = np.where(bound < 0, 0, bound + 1 / np.maximum(layer.spread, 1e-100) ** 2)
        tilts.append(np.array(np.broadcast_arrays(a, scheme.beta * field.T + a * m)))
    return tilts


def neutral_tilts(scheme: Scheme) -> list[Array]:
    """Return the start that knows nothing: every site at the centre of its prior."""
    if not scheme.model.is_inference:
        return mean_field_tilts(scheme, [layer.centre for layer in scheme.layers])
    return _inference_tilts(scheme, np.zeros((2, scheme.layers[1].size)))


def tilts_at(scheme: Scheme, means: Array, sharpness: float = 100) -> list[Array]:
    """Return a start near the given means of the reported sites or, but for a GLM, each row.

    A GLM's start has ``sharpness`` times the precision of its prior.
    """
    if not scheme.model.is_inference:
        return mean_field_tilts(scheme, [x.T for x in scheme.coupling.split(means.T)])
    precision = sharpness / scheme.layers[1].law.second_moment
    return _inference_tilts(scheme, np.array([np.full(len(means), precision), precision * means]))


def tilts_with_reaction(scheme: Scheme, means: Array) -> list[Array]:
    """Return a start near given means, with the Onsager term where the sites are bounded."""
    tilts = tilts_at(scheme, means)
    if scheme.coupling.is_scalar and all(layer.is_discrete for layer in scheme.layers):
        parts, variances = (
            scheme.coupling.split(means),
            [scheme.moments(n, x)[2] for n, x in enumerate(tilts)],
        )
        reactions = scheme.coupling.split(
            -(scheme.beta**2) * scheme.coupling.squares_times(np.concatenate(variances))
        )
        tilts = [
            tilt + np.array([a, a * m]) for tilt, a, m in zip(tilts, reactions, parts, strict=True)
        ]
    return tilts


def _inference_tilts(scheme: Scheme, tilt: Array) -> list[Array]:
    """Pair a tilt of the signal with the channel's input, Fx, that it implies."""
    m, v = scheme.moments(1, tilt)[1:3]
    omega = scheme.coupling.onto(0, m)
    spread = scheme.coupling.strength / len(omega) * v.mean()
    return [np.array([np.full(len(omega), -spread), omega]), tilt]


def spectral_tilts(scheme: Scheme) -> list[Array]:
    """Start from a spectral guess, since zero is a fixed point if the sign of Fx is hidden.

    The guess is the top eigenvector of Fᵀ T F, where T is the transformation of the observations
    that Mondelli and Montanari (2019) show to be best.
    """
    (channel, signal), coupling = scheme.layers, scheme.coupling
    tilt = neutral_tilts(scheme)[0]
    excess = np.maximum(-tilt[0] * channel.moments(tilt)[2], -1)
    weights = excess / (excess + np.sqrt(2 * channel.size / signal.size).clip(1.05))
    weights /= np.abs(weights).max() * coupling.strength / signal.size or 1
    _, guess = largest_eigenvalue(
        lambda x: coupling.onto(1, weights * coupling.onto(0, x)), signal.size, 1e-6
    )
    precision = 1 / signal.law.second_moment
    guess *= np.sqrt(2 * precision / np.mean(guess**2))
    return _inference_tilts(scheme, np.array([np.full(signal.size, precision), guess]))


def check_normalisable(model: Model) -> None:
    """Raise if the couplings overcome the tails of the priors, so that Z is infinite."""
    if model.is_inference:
        return
    layers, coupling = model.parts(hollow=True)
    tails = np.concatenate([np.broadcast_to(-x.law.min_precision, x.size) for x in layers])
    if not (is_open := np.isfinite(tails)).any():
        return
    # Exponential tails have no precision of their own, so the prior's spread sets their scale.
    spread = np.concatenate([layer.spread for layer in layers])
    root = is_open * np.where(tails > 0, 1 / np.sqrt(tails + (tails == 0)), spread)
    own = np.where(is_open, tails, 0) + np.concatenate([layer.own[0] for layer in layers])

    def growth(x: Array) -> Array:
        return np.asarray(root * (model.beta * coupling.times(root * x) - own * root * x))

    top, vector = largest_eigenvalue(growth, len(root), 1e-4)
    is_one_sided = (tails == 0) & (np.concatenate([layer.centre for layer in layers]) > 0)
    if is_one_sided.any():  # Only directions within the support count.
        allowed = (np.where(is_one_sided, np.maximum(x, 0), x) for x in (vector, -vector))
        top = max(float(x @ growth(x)) for x in allowed)
    if top > (1e-12 if (tails == 0).any() or not is_open.all() else -1e-12):
        raise InputError(
            "this model cannot be normalised: the couplings overcome the tails of the prior, "
            "so Z is infinite; lower beta or the prior's variance"
        )


def ordered_direction(model: Model) -> tuple[list[Array], float, float]:
    """Return the signs that the couplings favour most, their mean-field gain, and their order.

    Several states need a gain above 1. The order is their energy in units of the root mean square
    field: below 1.53 in a spin glass, and 2 on a square lattice.
    """
    coupling, spread = model.parts(hollow=True)[1], model.spread

    def pull(x: Array) -> Array:
        return np.asarray(model.beta * spread * coupling.times(spread * x))

    gain, vector = largest_eigenvalue(pull, len(spread), 0.03)
    signs = np.where(vector * (vector.sum() or 1) < 0, -1.0, 1.0)
    if coupling.is_sparse:
        import scipy.sparse

        # Without frustration, the two copies of each site fall apart in the signed double cover.
        J = scipy.sparse.csr_array(model.beta * coupling.whole())
        up, down = np.split(
            connected_parts(scipy.sparse.block_array([[J > 0, J < 0], [J < 0, J > 0]])), 2
        )
        signs = np.where(up == down, signs, np.sign(down - up))
    field = (
        abs(model.beta)
        * np.mean(spread**2)
        * np.sqrt(len(coupling.sizes) * coupling.strength / len(spread))
    )
    return (
        coupling.split(signs * spread),
        gain,
        float(signs @ pull(signs) / len(spread) / (field or 1)),
    )


def broken_symmetries(scheme: Scheme, mean: Array) -> int:
    """Count the connected parts that can be reflected whole, and whose means are off centre."""
    if scheme.model.is_inference:
        layer = scheme.layers[1]
        is_even = (
            scheme.layers[0].law.is_even
            and not layer.centre.any()
            and _is_reflective(layer, 0 * layer.own).all()
        )
        return int(is_even and np.abs(mean).max() > 1e-4 * layer.spread.max())
    if not scheme.coupling.is_scalar:
        return 0
    reflective = reflective_sites(scheme)
    centre, spread = (
        np.concatenate([getattr(x, name) for x in scheme.layers]) for name in ("centre", "spread")
    )
    polarised = np.abs(mean - centre) > 1e-4 * spread
    if not (reflective & polarised).any():
        return 0
    parts = scheme.coupling.components
    return len(np.setdiff1d(parts[polarised], parts[~reflective]))


def reflective_sites(scheme: Scheme) -> Array:
    """Mark the sites that are symmetric about their centre when all the others sit at theirs."""
    return np.concatenate([*map(_is_reflective, scheme.layers, neutral_tilts(scheme))])


def _is_reflective(layer: Layer, tilt: Array) -> Array:
    try:
        _, m, _, kappa3, _, kappa5 = layer.moments(tilt, 5)
    except Inadmissible:
        return np.zeros(layer.size, bool)
    scale = np.maximum(layer.spread, 1e-50)
    return np.asarray(
        np.abs([(m - layer.centre) / scale, kappa3 / scale**3, kappa5 / scale**5]).max(axis=0)
        < 1e-11
    )
