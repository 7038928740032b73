"""Thresholds against state evolution itself, other spellings of a channel, and plain quadrature."""

from dataclasses import astuple

import numpy as np
import pytest
from scipy import special, stats

from plefka_sym import channels, priors
from plefka_sym.channels import Likelihood
from plefka_sym.spectra import IID, RowOrthogonal
from plefka_sym.theory import state_evolution, thresholds

ISING, SPARSE = priors.Ising(), priors.GaussBernoulli(0.1)


def noisy(variance, link=lambda z: z, **options):
    def log_likelihood(y, z):
        return -((y - link(z)) ** 2) / (2 * variance) - np.log(2 * np.pi * variance) / 2

    return Likelihood(log_likelihood, **options)


def values(found):
    return np.array(astuple(found), float)


def close_to(expected, rel):
    return pytest.approx(expected, rel=rel, nan_ok=True)


def probit(variance):
    return Likelihood(lambda y, z: special.log_ndtr(y * z / variance**0.5), labels=[-1, 1])


@pytest.mark.parametrize("prior", [ISING, SPARSE, priors.Gaussian()], ids=repr)
@pytest.mark.parametrize(
    ("given", "closed"),
    [
        (noisy(0.05), channels.Gaussian(0.05)),
        (noisy(1e-4), channels.Gaussian(1e-4)),
        (noisy(0.05, is_even=True), channels.Gaussian(0.05)),
        (probit(0.001), channels.Probit(0.001)),
    ],
)
def test_a_likelihood_has_the_thresholds_of_its_twin(prior, given, closed):
    found, truth = (values(thresholds(prior, channel)) for channel in (given, closed))
    assert found == close_to(truth, 1e-5)


def test_an_even_likelihood_has_the_thresholds_of_its_twin():
    truth = astuple(thresholds(ISING, channels.Absolute(0.05), between=(0.4, 1.2)))
    assert None not in truth
    for is_even in (False, True):
        found = thresholds(ISING, noisy(0.05, abs, is_even=is_even))
        assert astuple(found) == pytest.approx(truth, rel=1e-5)


@pytest.mark.parametrize("is_even", [False, True])
def test_the_weak_threshold_of_a_noisy_square(is_even):
    """It is 1 / E (E[z² − 1 | y])², and the error then falls without a jump."""
    y, z = np.arange(-2, 45, 0.05), np.arange(-7, 7, 0.004)
    joint = stats.norm.pdf(y[:, None], z * z, 0.05**0.5) * stats.norm.pdf(z) * 0.05 * 0.004
    weak = 1 / np.sum((joint @ (z * z - 1)) ** 2 / joint.sum(axis=1))
    found = thresholds(priors.Gaussian(), noisy(0.05, np.square, is_even=is_even))
    assert values(found) == close_to([weak, np.nan, np.nan], 1e-4)


@pytest.mark.parametrize(
    ("prior", "channel"),
    [
        (priors.Gaussian(), probit(1e10)),
        (priors.Gaussian(), noisy(0.05, lambda z: abs(z - 0.01))),
        (priors.Gaussian(0.1), noisy(0.05, abs)),
    ],
)
def test_any_hint_of_the_sign_removes_the_weak_threshold(prior, channel):
    assert astuple(thresholds(prior, channel)) == (None, None, None)


@pytest.mark.parametrize("noise", [0.001, 0.01, 0.015])
def test_the_hard_phase_of_a_noisy_perceptron(noise):
    """Each precision a is a fixed point at one α. The phase ends at the top of that curve's fold,
    and starts where the fold cuts off equal areas."""
    a, x = np.geomspace(0.5, 60, 3000), np.linspace(-9, 9, 601)[:, None]
    weights = stats.norm.pdf(x[:, 0]) * 0.03
    V = weights @ (2 * special.expit(-2 * (a + np.sqrt(a) * x)))
    hazard = np.exp(stats.norm.logpdf(x) - special.log_ndtr(x))
    spread = np.sqrt((1 - V) / (V + noise))
    gained = 2 * weights @ (hazard * stats.norm.pdf(x, 0, spread)) / (V + noise)
    alpha = a / gained
    found = thresholds(ISING, channels.Probit(noise))
    assert found.algorithmic == pytest.approx(alpha[np.argmax(np.diff(alpha) < 0)], rel=2e-6)

    def area(ratio):
        first, _, last = np.flatnonzero(np.diff(alpha > ratio))
        return np.trapezoid((a - ratio * gained)[first : last + 2], V[first : last + 2])

    assert area(found.information * 0.9999) * area(found.information * 1.0001) < 0


CHANNELS = [
    *(channels.Gaussian(noise) for noise in (0, 1e-4, 0.05, 0.1)),
    *(channels.Probit(noise) for noise in (0, 0.001, 0.01)),
    channels.Logistic(0.05),
    noisy(0.01),
    noisy(0.05, np.square),
]


@pytest.mark.parametrize(
    "prior", [ISING, SPARSE, priors.Gaussian(), priors.Discrete([0, 1], [4, 1])], ids=repr
)
@pytest.mark.parametrize(
    ("channel", "spectrum"),
    [*((channel, IID) for channel in CHANNELS), (channels.Gaussian(0.01), RowOrthogonal)],
)
def test_thresholds_agree_with_a_sweep(prior, channel, spectrum):
    found = thresholds(prior, channel, spectrum=spectrum)
    beside = np.outer([x for x in astuple(found) if x], [0.9999, 1.0001])
    alpha = np.append(np.geomspace(0.02, 5 if spectrum is IID else 1, 300), beside)
    sweep = state_evolution(prior, channel, alpha, spectrum=spectrum)
    is_hard = ((found.information or 0) < alpha) & (alpha < (found.algorithmic or 0))
    assert np.array_equal(sweep.optimal, ~is_hard)
    assert np.array_equal(sweep.mse > sweep.mmse, is_hard)
    assert np.array_equal(sweep.mse == prior.average(0.0)[1], alpha < (found.weak or 0))
    if found.algorithmic:
        before, after = sweep.mse[-2:]
        assert after < 0.8 * before


def test_noise_keeps_the_evidence_finite_when_the_error_is_too_small_to_show():
    alpha = np.linspace(2.5, 4, 16)
    found, truth = (
        state_evolution(ISING, channel, alpha, start="informed")
        for channel in (noisy(0.05), channels.Gaussian(0.05))
    )
    assert found.mse == pytest.approx(truth.mse, rel=1e-4, abs=0)
    assert found.free_entropy == pytest.approx(truth.free_entropy, abs=1e-6)
