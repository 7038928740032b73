"""Narrow peaks on a floor, against Gaussian integrals in closed form."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from plefka_sym.channels import Likelihood
from plefka_sym.errors import InputError


def bell(x, variance):
    return -x * x / (2 * variance) - np.log(2 * np.pi * variance) / 2


def outliers(width, is_flat, V=0):
    """y = 3z + 1 with little noise, or an outlier. Averaging z only adds 9V to the variances."""

    def log_likelihood(y, z):
        floor = -4 if is_flat else bell(y - 3 * z - 1, 9 + 9 * V) - 3
        return np.logaddexp(bell(y - 3 * z - 1, width**2 + 9 * V), floor)

    return log_likelihood


def data(count):
    omega, xi = np.random.default_rng(0).normal(size=(2, count))
    return 3 * (omega + xi) + 1, omega


@pytest.mark.parametrize("is_flat", [True, False])
@pytest.mark.parametrize(("count", "width"), [(1, 1e-4), (20, 1e-3), (600, 1e-2), (300, 2e-3)])
def test_the_peak_is_found_for_every_observation(count, width, is_flat):
    (y, omega), truth = data(count), outliers(width, is_flat, V=1)
    opaque = Likelihood(lambda y, z: outliers(width, is_flat)(np.asarray(y), np.asarray(z)))
    log_z, g = opaque.tilted(y, omega, 1, order=1)
    assert_allclose(log_z, truth(y, omega), atol=1e-8)
    assert_allclose(g, (truth(y, omega + 1e-5) - truth(y, omega - 1e-5)) / 2e-5, atol=1e-6)


@pytest.mark.parametrize("count", [1, 50])
@pytest.mark.parametrize("width", [1e-6, 1e-9])
@pytest.mark.parametrize(
    "peak",
    [
        lambda y, z, w: bell(y - 3 * z - 1, w**2),
        lambda y, z, w: norm.logpdf(y, 3 * z + 1, w),
        lambda y, z, w: norm.logpdf(z, (y - 1) / 3, w / 3) - np.log(3),
        lambda y, z, w: np.where(abs(y - 3 * z - 1) < 100 * w, -np.log(200 * w), -np.inf),
        lambda y, z, w: (
            bell(np.sinh(y / 3 - 1 / 3) - np.sinh(z), (w * np.cosh(z) / 3) ** 2)
            + np.log(np.cosh(z) / 3)
        ),
    ],
)
def test_a_peak_of_any_width_is_found_on_a_sloped_floor(peak, width, count):
    y, omega = data(count)
    channel = Likelihood(lambda y, z: np.logaddexp(peak(y, z, width), bell(y - 3 * z - 1, 9) - 3))
    truth = outliers(width, False, V=1)(y, omega)
    assert_allclose(channel.tilted(y, omega, 1)[0], truth, atol=1e-5)


@pytest.mark.parametrize("labels", [None, [-1, 0, 1]])
def test_an_erasure_says_nothing(labels):
    def erased(y, z):
        return np.where(y == 0, np.log(0.3), np.log(0.7) + norm.logcdf(y * z))

    channel = Likelihood(erased, labels=labels)
    assert_allclose(channel.tilted(0, 0.4, 2), [np.log(0.3), 0, 0], atol=1e-9)
    assert_allclose(channel.tilted([0, 1], 0.4, 2)[0], np.log([0.3, 0.7 * norm.cdf(0.4 / 3**0.5)]))


def test_a_narrow_window_with_probability_zero_around_it_is_found():
    y, omega = data(30)
    window = Likelihood(lambda y, z: np.log(abs(y / 3 - z) < 1e-3, dtype=float))
    truth = norm.cdf(y / 3 + 1e-3 - omega) - norm.cdf(y / 3 - 1e-3 - omega)
    assert_allclose(window.tilted(y, omega, 1)[0], np.log(truth), atol=1e-7)


def test_a_peak_too_narrow_to_find_is_an_error_until_its_place_is_given():
    """A function that converts its arguments, as compiled code does, shows none of its steps."""
    y, omega = data(1)

    def function(y, z):
        return outliers(1e-8, True)(np.asarray(y), np.asarray(z))

    with pytest.raises(InputError, match=r"too narrow.*peaks="):
        Likelihood(function).tilted(y, omega, 1)
    for peaks in (lambda y: (y - 1) / 3, lambda y: [np.nan, (y - 1) / 3]):
        found = Likelihood(function, peaks=peaks).tilted(y, omega, 1)[0]
        assert_allclose(found, outliers(1e-8, True, V=1)(y, omega), atol=1e-6)
    with pytest.raises(InputError, match="an array like y"):
        Likelihood(function, peaks=lambda y: np.zeros(3)).tilted(y, omega, 1)


def test_a_peak_at_the_observation_needs_no_help_at_any_width():
    y, omega = data(200)
    channel = Likelihood(lambda y, z: np.logaddexp(bell(y - z, 1e-14), -4))
    truth = np.logaddexp(bell(y - omega, 1), -4)
    assert_allclose(channel.tilted(y, omega, 1)[0], truth, atol=1e-7)


@pytest.mark.parametrize("y", [2.2, 2.5])
@pytest.mark.parametrize("width", [1e-6, 3e-6])
def test_a_peak_that_a_scan_grazes_is_found_or_refused(y, width):
    def logs(y, z):
        y, z = np.asarray(y), np.asarray(z)
        peak = -(((z - (y - 1) / 3) / width) ** 2) / 2 - np.log(width * (2 * np.pi) ** 0.5)
        return np.logaddexp(peak, -4)

    truth = np.logaddexp(-(((y - 1) / 3) ** 2) / 2 - np.log(2 * np.pi) / 2, -4)
    with contextlib.suppress(InputError):
        assert Likelihood(logs).tilted(y, 0, 1)[0] == pytest.approx(truth, abs=1e-6)


def test_two_peaks_for_each_observation_are_found():
    y = np.random.default_rng(0).uniform(0.3, 3, 100)
    channel = Likelihood(lambda y, z: np.logaddexp(bell(y - abs(z - 1), 1e-5), -4))
    truth = np.logaddexp(np.logaddexp(bell(y + 1, 1 + 1e-5), bell(y - 1, 1 + 1e-5)), -4)
    assert_allclose(channel.tilted(y, 0, 1)[0], truth, atol=1e-8)
