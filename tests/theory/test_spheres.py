import math

import numpy as np
import pytest
from scipy.optimize import minimize

from plefka_sym import spectra
from plefka_sym.errors import InputError
from plefka_sym.theory import bipartite_spherical, spherical

AREA = math.log(2 * math.pi * math.e) / 2


def test_sk_in_both_phases():
    """The closed form is β²/4, then β − ½ log β − ¾."""
    result = spherical(spectra.Semicircle(), [0, 0.5, 2])
    assert result.free_entropy - AREA == pytest.approx([0, 1 / 16, 1.25 - math.log(2) / 2])
    assert result.overlap == pytest.approx([0, 0, 0.5])
    assert result.gap == pytest.approx([1, 0.25, 0])
    assert result.stable.tolist() == [True, True, False]
    assert result.critical_beta == 1
    assert repr(result).startswith("<Spherical: paramagnetic and condensed")


def test_the_orthogonal_model_never_condenses():
    matrix = spectra.RandomOrthogonal().sample(40, rng=0)
    for spectrum in (spectra.RandomOrthogonal(), matrix):
        result = spherical(spectrum, 2)
        assert result.free_entropy - AREA == pytest.approx(0.545623, abs=1e-6)
        assert (result.critical_beta, result.stable) == (math.inf, True)


@pytest.mark.parametrize("beta", [0.1, 0.25, 1.5])
def test_a_matrix_against_the_infimum_over_the_multiplier(beta):
    matrix, size = spectra.Semicircle().sample(300, rng=0), 2.0
    values = np.linalg.eigvalsh(matrix)

    def bound(log_gap):
        gamma = beta * values[-1] + np.exp(log_gap[0])
        return (math.log(2 * math.pi) + gamma * size - np.log(gamma - beta * values).mean()) / 2

    result = spherical(matrix, beta, variance=size)
    assert result.free_entropy == pytest.approx(minimize(bound, [-1], tol=1e-10).fun, abs=1e-8)
    assert result.critical_beta == pytest.approx(0.5, rel=0.15)
    assert result.stable == (beta < 0.5)


@pytest.mark.parametrize("beta", [0.2, 2.0])
def test_bipartite_equals_the_symmetric_model_of_the_block_matrix(beta):
    """With a square F and equal norms, the two constraints merge into one."""
    F = np.random.default_rng(0).normal(size=(60, 60)) / math.sqrt(60)
    block = spherical(np.block([[0 * F, F], [F.T, 0 * F]]), beta)
    result = bipartite_spherical(F, beta)
    assert result.free_entropy == pytest.approx(2 * block.free_entropy)
    assert result.energy == pytest.approx(2 * block.energy)
    assert (result.gap, result.stable) == (pytest.approx(block.gap), block.stable)


def test_bipartite_iid():
    result = bipartite_spherical(spectra.IID(0.5), [1, 2])
    assert result.free_entropy - 1.5 * AREA == pytest.approx([0.25, 0.95115], abs=1e-5)
    assert result.critical_beta == pytest.approx(0.5**-0.25)
    square = bipartite_spherical(spectra.IID(1), 2)  # its block matrix is a semicircle
    assert square.overlap == pytest.approx(0.5)


def test_unequal_spheres():
    def at(beta):
        return bipartite_spherical(spectra.IID(0.3), beta, variances=(3, 0.5))

    critical = at(1).critical_beta
    assert critical == pytest.approx((1.5 * math.sqrt(0.3)) ** -0.5)
    assert 0 < at(0.999 * critical).gap < 1e-5
    assert 0 < at(1.001 * critical).overlap < 1e-2
    for beta in (0.5, 3):
        slope = (at(beta + 1e-5).free_entropy - at(beta - 1e-5).free_entropy) / 2e-5
        assert at(beta).energy == pytest.approx(-slope)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: spherical(spectra.IID(1)), "rectangular"),
        (lambda: bipartite_spherical(spectra.Semicircle()), "symmetric"),
        (lambda: spherical(spectra.Semicircle(), -1), "beta is -1"),
        (lambda: bipartite_spherical(spectra.IID(1), variances=1), "pair"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
