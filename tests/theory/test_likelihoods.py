"""State evolution of a channel that is known only by its likelihood."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, special

from plefka_sym import channels, priors
from plefka_sym.channels import Likelihood
from plefka_sym.errors import InputError
from plefka_sym.theory import state_evolution
from plefka_sym.theory.inference.halves import Observer

SPARSE = priors.GaussBernoulli(0.2)


def normal(variance, link=lambda z: z):
    return lambda y, z: -((y - link(z)) ** 2) / (2 * variance) - np.log(2 * np.pi * variance) / 2


class OnlyTilted(channels.Channel):
    """A user's channel that borrows the one method that it needs."""

    def __init__(self, model):
        self._set()
        self.model, self.labels = model, model.labels

    def tilted(self, y, omega, V, order=2):
        return self.model.tilted(y, omega, V, order)


@pytest.mark.parametrize(
    ("given", "closed"),
    [
        *((Likelihood(normal(v)), channels.Gaussian(v)) for v in (1e-8, 0.1, 100)),
        (Likelihood(normal(0.01, lambda z: z + 50)), channels.Gaussian(0.01)),
        (Likelihood(normal(0.01, abs), is_even=True), channels.Absolute(0.01)),
        (
            Likelihood(lambda y, z: special.log_ndtr(10 * y * z), labels=[-1, 1]),
            channels.Probit(0.01),
        ),
        (Likelihood(lambda y, z: np.log(y * z > 0), labels=[-1, 1]), channels.Sign()),
        (OnlyTilted(channels.Gaussian(0.01)), channels.Gaussian(0.01)),
        (OnlyTilted(channels.Sign()), channels.Sign()),
    ],
)
def test_a_likelihood_equals_its_closed_form(given, closed):
    found, truth = (state_evolution(SPARSE, channel, 0.8) for channel in (given, closed))
    assert found.mse == pytest.approx(truth.mse, rel=1e-6, abs=0)
    assert found.free_entropy == pytest.approx(truth.free_entropy, abs=1e-6)


def _laplace(u, V):
    """The density of Laplace noise of width 0.1 plus normal noise."""
    logs = (50 * V - 10 * x + special.log_ndtr((x - 10 * V) / V**0.5) for x in (u, -u))
    return 5 * sum(map(np.exp, logs))


@pytest.mark.parametrize("V", [0.3, 0.003])
@pytest.mark.parametrize(
    ("log_noise", "blurred"),
    [
        (lambda u: np.log(5) - 10 * abs(u), _laplace),
        (
            lambda u: -np.log(np.pi * (0.1 + 10 * u * u)),
            lambda u, V: special.voigt_profile(u, V**0.5, 0.1),
        ),
        (
            lambda u: np.log((abs(u) < 0.2) / 0.4),
            lambda u, V: (
                (special.ndtr((0.2 - u) / V**0.5) - special.ndtr(-(0.2 + u) / V**0.5)) / 0.4
            ),
        ),
    ],
    ids=["kink", "heavy tails", "steps"],
)
def test_additive_noise_has_its_fisher_information_and_entropy(log_noise, blurred, V):
    def total(term):
        edges = [0, *np.geomspace(0.05, 1e9, 40)]
        return 2 * sum(integrate.quad(term, *ends)[0] for ends in pairwise(edges))

    def information(u):
        slope = (blurred(u + 1e-5, V) - blurred(u - 1e-5, V)) / 2e-5
        return slope**2 / max(blurred(u, V), 1e-300)

    observer = Observer(Likelihood(lambda y, z: log_noise(y - z)))
    at = np.array([V]), np.ones(1)
    assert 1 / (observer.noise(*at) + V) == pytest.approx(total(information), rel=1e-5)
    entropy = total(lambda u: special.entr(blurred(u, V)))
    assert observer.log_evidence(*at) == pytest.approx(-entropy, abs=1e-4)


def tobit(spread):
    return lambda y, z: np.where(y > 0, normal(0.09)(y, z), special.log_ndtr(-z / 0.3) + spread(y))


def test_a_point_mass_that_is_spread_out_keeps_its_information():
    V = 0.2
    omega, weights = np.polynomial.hermite_e.hermegauss(61)
    u, weights = omega * np.sqrt((1 - V) / (V + 0.09)), weights / weights.sum()
    density = np.exp(normal(1)(u, 0))
    information = special.ndtr(u) - u * density + density**2 / special.ndtr(-u)
    noise = Observer(Likelihood(tobit(lambda y: y))).noise(np.array([V]), np.ones(1))
    assert (V + 0.09) / (noise + V) == pytest.approx(weights @ information, rel=1e-5)


def test_multiplicative_noise_whose_density_is_infinite_at_zero():
    """The truth is the trapezoid rule in log |y| and log |z|."""
    V, step = 0.5, 0.1
    size = np.exp(np.arange(-18, 3, step))
    y, z = np.append(size, -size), np.append(size, -size)[:, None]
    omega, weights = np.polynomial.hermite_e.hermegauss(31)
    shift = z - omega * (1 - V) ** 0.5
    likelihood = np.exp(normal(0.1 * z * z)(y, z)) * abs(z) * step
    cavity = np.exp(normal(V)(shift, 0))
    gained = (likelihood.T @ (cavity * shift / V)) ** 2 / (likelihood.T @ cavity + 1e-300)
    truth = (abs(y) * step) @ gained @ weights / weights.sum()
    observer = Observer(Likelihood(lambda y, z: normal(0.1 * z * z)(y, z)))
    assert 1 / (observer.noise(np.array([V]), np.ones(1)) + V) == pytest.approx(truth, rel=1e-5)


@pytest.mark.parametrize(
    ("function", "labels", "cause"),
    [
        (tobit(lambda y: 0), None, "censoring"),
        (tobit(lambda y: np.log(y == 0)), None, "censoring"),
        (lambda y, z: -((y - z) ** 2), None, "above 1"),
        (lambda y, z: normal(1)(y, z) - 1, None, "only 0.36"),
        (lambda y, z: normal(1)(y, z) + z - 0.1, None, "total over y"),
        (lambda y, z: y * z - np.exp(z) - special.gammaln(y + 1), None, "`labels`"),
        (lambda y, z: y * z - np.exp(z) - special.gammaln(y + 1), range(3), "`labels`"),
    ],
)
def test_a_likelihood_that_is_not_normalised_is_refused(function, labels, cause):
    with pytest.raises(InputError, match=cause):
        state_evolution(SPARSE, Likelihood(function, labels=labels), 0.8)
