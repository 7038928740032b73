"""Closed forms and the adaptive quadrature check each other; mpmath and sampling check both."""

import itertools

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln, log_ndtr

from plefka_sym import channels as C
from plefka_sym.errors import InputError


def normal(variance, link=lambda z: z):
    return lambda y, z: -((y - link(z)) ** 2) / (2 * variance) - np.log(2 * np.pi * variance) / 2


PAIRS = [
    (C.Gaussian(1e-12), normal(1e-12)),
    (C.Gaussian(0.5), normal(0.5)),
    (C.Gaussian(1e10), normal(1e10)),
    (C.Absolute(1e-8), normal(1e-8, abs)),
    (C.Absolute(0.3), normal(0.3, abs)),
    (C.Probit(2), lambda y, z: log_ndtr(y * z / 2**0.5)),
    (C.Sign(), lambda y, z: np.log(y * z > 0, dtype=float)),
    (C.Logistic(0.5), lambda y, z: -np.logaddexp(0, -2 * y * z)),
]
ALL = [C.Gaussian(0), C.Absolute(), *(channel for channel, _ in PAIRS)]


@pytest.mark.parametrize(("channel", "function"), PAIRS, ids=[repr(c) for c, _ in PAIRS])
def test_closed_forms_match_quadrature(channel, function):
    grid = itertools.product([-1, 1], [-300, -7, -0.4, 0.01, 2, 40], [1e-4, 0.05, 1, 30, 2e3, 1e8])
    y, omega, V = np.array(list(grid)).T
    closed, numeric = channel.tilted(y, omega, V), C.Likelihood(function).tilted(y, omega, V)
    noise = 1e-9 + 1e-13 * abs(closed[0])
    for n in range(3):
        assert (abs(numeric[n] - closed[n]) <= 1e-7 * abs(closed[n]) + noise / V ** (n / 2)).all()


@pytest.mark.parametrize("V", [0, 1e-30, 1e-14, 1e-10, 1e-7])
@pytest.mark.parametrize("index", [1, 2, 4, 5, 7])
def test_a_likelihood_much_wider_than_the_cavity(index, V):
    channel, function = PAIRS[index]
    omega = np.array([-2, -0.3, 0.7])
    numeric = C.Likelihood(function).tilted(1, omega, V)
    assert_allclose(numeric, channel.tilted(1, omega, V), rtol=2e-5)


def test_narrow_peaks_away_from_the_observation():
    """y = 3z + 1 and y = |z − 1| with little noise are shifted copies of built-in channels."""
    omega = np.array([-50, -1, 0.9, 1.2, 4])
    line = C.Likelihood(normal(9e-12, lambda z: 3 * z + 1)).tilted(2, omega, 1)
    assert_allclose(line[1:], C.Gaussian(1e-12).tilted(1 / 3, omega, 1)[1:], rtol=1e-7)
    fold = C.Likelihood(normal(1e-12, lambda z: abs(z - 1))).tilted(0.6, omega, 1)
    assert_allclose(fold, C.Absolute(1e-12).tilted(0.6, omega - 1, 1), rtol=1e-7)


@pytest.mark.parametrize(("omega", "V"), [(0.3, 1), (-30, 4), (25, 2), (-9, 20), (-2, 1e-6)])
def test_logistic_is_accurate_in_relative_terms(omega, V):
    def average(n):
        def integrand(x):
            s = 1 / (1 + mp.exp(-omega - mp.sqrt(V) * x))
            return mp.npdf(x) * s * [1, 1 - s, (1 - s) * (1 - 2 * s)][n]

        return mp.quad(integrand, range(-14, 15, 2), method="gauss-legendre")

    with mp.workdps(40):
        z, first, second = map(average, range(3))
        truth = [mp.log(z), first / z, second / z - (first / z) ** 2]
    assert_allclose(C.Logistic().tilted(1, omega, V), np.array(truth, float), rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("channel", [C.Sign(), C.Probit(), C.Logistic()], ids=repr)
def test_far_tails_keep_a_positive_variance(channel):
    omega, V = np.meshgrid([-1e9, -1e5, -40, 0, 40, 1e5], [1e-12, 1, 1e3, 1e12])
    rows = channel.tilted(1, omega, V)
    assert np.isfinite(rows).all()
    assert (rows[2] < 0).all()
    assert (V * (1 + V * rows[2]) > 0).all()


def test_the_tail_of_the_sign_channel_is_exponential():
    for channel in C.Sign(), C.Likelihood(PAIRS[6][1]):
        _, g, minus_r = channel.tilted(1, -1e5, 1)
        assert_allclose([g - 1e5, 1 + minus_r], [1e-5, 1e-10], rtol=1e-4)


@pytest.mark.parametrize("channel", ALL, ids=repr)
def test_outcomes_obey_the_score_identities_and_match_samples(channel):
    omega, V = np.meshgrid([0, 0.5, -3], [1e-6, 0.4, 50])
    y, weights = channel.outcomes(omega, V)
    _, g, minus_r = np.where(weights > 0, channel.tilted(y, omega, V), 0)
    assert y.shape == weights.shape == (len(y), 3, 3)
    assert_allclose((weights * g).sum(axis=0) * V**0.5, 0, atol=1e-7)
    assert_allclose((weights * (g * g + minus_r)).sum(axis=0) * V, 0, atol=1e-7)
    rng = np.random.default_rng(0)
    drawn = channel.sample(0.5 + 0.4**0.5 * rng.normal(size=20000), rng=rng)
    assert abs(drawn.mean() - weights[:, 1, 1] @ y[:, 1, 1]) < 0.03 * drawn.std()
    assert not np.isnan(channel.tilted([1, 1, 1], [0, 1, -1], 0)).any()
    assert "\n" not in channel.describe()


def test_outcomes_of_a_users_likelihood():
    y, weights = C.Likelihood(normal(3)).outcomes(1, 0.1)
    assert_allclose([weights @ y, weights @ (y - 1) ** 2], [1, 3.1], rtol=1e-7)

    def poisson(y, z):
        return y * z - np.exp(z) - gammaln(y + 1)

    counts = C.Likelihood(poisson, labels=range(80))
    y, weights = counts.outcomes(0.5, 0.2)
    assert_allclose(weights @ y, np.exp(0.6), rtol=1e-8)
    assert_allclose(counts.sample(np.ones(50), rng=0).mean(), np.e, atol=0.7)
    with pytest.raises(InputError, match="total over y"):
        C.Likelihood(lambda y, z: -((y - z) ** 2)).outcomes(0, 1)


@pytest.mark.parametrize("family", [C.Gaussian, C.Absolute])
def test_learning_finds_the_most_likely_noise(family):
    rng = np.random.default_rng(0)
    omega = rng.normal(size=3000)
    y = family(0.2).sample(omega + 0.1**0.5 * rng.normal(size=3000), rng=rng)
    channel = family(None).guess(y)
    for _ in range(100):
        channel = channel.learn(y, omega, 0.1)
    evidence = [
        family(channel.variance * f).tilted(y, omega, 0.1)[0].sum() for f in (0.999, 1, 1.001)
    ]
    assert np.argmax(evidence) == 1
    assert_allclose(channel.variance, 0.2, rtol=0.1)
    assert family(0.3).guess(y).learn(y, omega, 0.1).variance == 0.3


@pytest.mark.parametrize("y", [[1, 0, 1], [1, -1, 1], [True, False, True], [[1.0], [0.0], [1.0]]])
def test_labels_are_recoded(y):
    assert C.Sign().observations(y).tolist() == [1, -1, 1]


@pytest.mark.parametrize(
    ("channel", "y", "message"),
    [
        (C.Probit(), [1, 2, 1], r"y\[1\] is 2"),
        (C.Logistic(), [1, 0, -1], r"y\[2\] is -1"),
        (C.Gaussian(), [1, np.nan], r"y\[1\] is nan"),
        (C.Gaussian(1), [1, 2j], r"y\[1\] is complex"),
        (C.Gaussian(1), np.ones((2, 2)), "one row or one column"),
        (C.Sign(), ["yes", "no"], "'yes'"),
        (C.Absolute(), [1, -0.1], r"y\[1\] is -0.1"),
    ],
)
def test_bad_observations_are_named(channel, y, message):
    with pytest.raises(InputError, match=message):
        channel.observations(y)
