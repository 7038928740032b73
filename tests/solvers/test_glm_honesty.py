"""The stated errors of small GLMs, against quadrature and exact sums."""

import numpy as np
import pytest
from scipy.special import ndtr

import plefka_sym as ps
from plefka_sym import channels, priors

X = (np.arange(-40_000, 40_000) + 0.5) * 1e-3


@pytest.mark.parametrize(
    ("prior", "slab"),
    [
        (priors.SparseExponential(0.3), np.exp(-abs(X)) * (X > 0)),
        (priors.GaussBernoulli(0.3), np.exp(-X * X / 2) / np.sqrt(2 * np.pi)),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_label_leaves_the_whole_tail_of_the_prior(prior, slab, seed):
    weights = 0.3 * slab * ndtr(2 * X / 0.3) * 1e-3
    Z = weights.sum() + 0.7 / 2
    found = ps.solve(ps.GLM([[2]], [1], prior, channels.Probit(0.09)), rng=seed)
    assert found.reliable
    assert found.mean[0] == pytest.approx(weights @ X / Z, abs=3 * found.error)
    assert found.log_partition == pytest.approx(np.log(Z), abs=0.05)


@pytest.mark.parametrize("method", ["amp", "vamp", "adatap"])
def test_the_error_of_a_mean_field_evidence_has_the_right_size(method):
    rng, errors = np.random.default_rng(1), []
    for _ in range(12):
        F = rng.normal(size=(24, 12)) / np.sqrt(12)
        y = np.sign(F @ rng.choice([-1, 1], 12) + 0.7 * rng.normal(size=24))
        model = ps.GLM(F, y, priors.Ising(), channels.Probit(0.5))
        found, exact = ps.solve(model, method), ps.solve(model, "exact")
        errors.append([found.log_partition - exact.log_partition, found.log_partition_error])
    true, stated = np.linalg.norm(errors, axis=0)
    assert stated / 4 < true < 2 * stated
