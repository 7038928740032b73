import math

import numpy as np
import pytest

from plefka_sym import channels, priors
from plefka_sym.errors import InputError
from plefka_sym.spectra import IID, RowOrthogonal, Semicircle, SingularValues
from plefka_sym.theory import state_evolution, thresholds

SPARSE = priors.GaussBernoulli(0.2)
NOISELESS = channels.Gaussian(0)


def geometric(alpha):
    return SingularValues(np.geomspace(0.3, 3, 20), alpha=alpha)


@pytest.mark.parametrize("shape", [(12, 30), (30, 30), (50, 30)])
@pytest.mark.parametrize("noise", [1e-8, 0.3, 1e4])
def test_gaussian_regression_is_exact(shape, noise):
    F = np.random.default_rng(0).normal(size=shape) * 3
    result = state_evolution(priors.Gaussian(1, 2), channels.Gaussian(noise), spectrum=F)
    squares = np.linalg.svd(F, compute_uv=False) ** 2
    error = (np.sum(1 / (1 / 2 + squares / noise)) + 2 * (30 - len(squares))) / 30
    entropy = np.log1p(2 * squares / noise).sum() + len(F) * math.log(2 * math.pi * math.e * noise)
    assert result.mse == pytest.approx(error, rel=1e-6, abs=0)
    assert result.free_entropy == pytest.approx(-entropy / 60, abs=1e-6)
    assert result.trajectory(2) == pytest.approx([2, error, error], rel=1e-6, abs=0)


def test_zero_noise():
    result = state_evolution(
        priors.Gaussian(), NOISELESS, [0.25, 1.5], spectrum=lambda x: SingularValues([2], alpha=x)
    )
    assert result.mse == pytest.approx([0.75, 0])
    assert result.free_entropy == pytest.approx([-math.log(8 * math.pi * math.e) / 8, math.inf])


def run_gamp(F, y, prior, channel, steps):
    _, m, v = prior.tilted(0, np.zeros(F.shape[1]))
    g = 0
    for _ in range(steps + 1):
        yield m
        _, g, curvature = channel.tilted(y, F @ m - v.mean() * g, v.mean())
        a = -curvature.sum() / len(m)
        _, m, v = prior.tilted(a, a * m + F.T @ g)


def run_gvamp(F, y, prior, channel, steps):
    values, basis = np.linalg.eigh(F.T @ F)
    _, m, v = prior.tilted(0, np.zeros(F.shape[1]))
    A, B, omega, V = 1 / v[0], m / v[0], F @ m, v[0] * values.sum() / len(y)

    def solve():
        return basis @ (basis.T @ (B + F.T @ data / W) / (A + values / W))

    for _ in range(steps + 1):
        yield m
        _, g, curvature = channel.tilted(y, omega, V)
        W, data = -1 / curvature.mean() - V, omega - g / curvature.mean()
        total = 1 / np.mean(1 / (A + values / W))
        b = total * solve() - B
        _, m, v = prior.tilted(total - A, b)
        A, B = 1 / v.mean() - (total - A), m / v.mean() - b
        v_z = np.sum(values / (A + values / W)) / len(y)
        V = 1 / (1 / v_z - 1 / W)
        omega = V * (F @ solve() / v_z - data / W)


@pytest.mark.parametrize(
    ("run", "law", "channel"),
    [
        (run_gamp, IID(0.7), channels.Gaussian(0.01)),
        (run_gamp, IID(1.5), channels.Probit(0.05)),
        (run_gvamp, IID(0.7), channels.Gaussian(0.01)),
        (run_gvamp, geometric(1.5), channels.Probit(0.05)),
    ],
)
def test_runs_follow_the_trajectory(run, law, channel):
    rng, prior, errors = np.random.default_rng(1), priors.GaussBernoulli(0.4, 0.5), []
    F = law.sample(400, rng=rng)
    for _ in range(12):
        x = prior.sample(400, rng=rng)
        y = channel.sample(F @ x, rng=rng)
        errors.append([np.mean((m - x) ** 2) for m in run(F, y, prior, channel, 4)])
    method = "amp" if run is run_gamp else "vamp"
    predicted = state_evolution(prior, channel, spectrum=law, method=method).trajectory(4)
    assert predicted[0] == pytest.approx(0.4 * 1.25 - 0.2**2)
    assert predicted == pytest.approx(np.mean(errors, axis=0), rel=0.12)


@pytest.mark.parametrize("start", ["uninformed", "informed"])
@pytest.mark.parametrize(
    ("prior", "channel", "spectrum", "method"),
    [
        (SPARSE, channels.Gaussian(1e-6), IID, "amp"),
        (SPARSE, NOISELESS, IID, "vamp"),
        (SPARSE, NOISELESS, geometric, "vamp"),
        (priors.Ising(), channels.Sign(), IID, "vamp"),
        (priors.Laplace(3), channels.Probit(0.1), geometric, "vamp"),
    ],
)
def test_the_iteration_ends_at_the_fixed_point(prior, channel, spectrum, method, start):
    alpha = [0.1, 0.3, 1, 1.3, 3]
    result = state_evolution(prior, channel, alpha, spectrum=spectrum, method=method, start=start)
    assert result.trajectory(150)[-1] == pytest.approx(result.mse, rel=1e-5, abs=1e-14)


@pytest.mark.parametrize("spectrum", [IID, geometric])
def test_the_free_entropy_obeys_the_i_mmse_relation(spectrum):
    """dI/d(1/Δ) is α/2 times the error on z, which is av Δ/α."""
    noise = np.array([0.01, 0.010001])
    found = [state_evolution(SPARSE, channels.Gaussian(x), 0.6, spectrum=spectrum) for x in noise]
    information = -np.array([x.free_entropy for x in found]) - 0.3 * np.log(noise)
    a = np.geomspace(1, 1e3, 400)
    precision = np.interp(-found[0].mse, -SPARSE.average(a)[1], a)
    slope = np.diff(information) / np.diff(1 / noise)
    assert slope == pytest.approx(precision * found[0].mse * 0.01 / 2, rel=1e-3)


def test_a_general_channel_agrees_with_the_gaussian_formulas():
    class Unmarked(channels.Gaussian):
        is_gaussian = False

    general, direct = (
        state_evolution(SPARSE, channel(0.01), [0.5, 2], spectrum=geometric)
        for channel in (Unmarked, channels.Gaussian)
    )
    assert general.mse == pytest.approx(direct.mse, rel=1e-6)
    assert general.free_entropy == pytest.approx(direct.free_entropy, rel=1e-6)


def test_the_hard_phase_of_the_perceptron():
    result = state_evolution(priors.Ising(), channels.Sign(), [0.01, 1.2, 1.3, 1.6])
    assert result.optimal.tolist() == [True, True, False, True]
    assert result.free_entropy[[0, 3]] == pytest.approx(-math.log(2) * np.array([0.01, 1]), 1e-2)
    assert "not Bayes-optimal at 1 of 4" in repr(result)


def test_a_trajectory_from_a_given_error():
    result = state_evolution(SPARSE, channels.Gaussian(1e-3), 0.6)
    whole = result.trajectory(8)
    assert result.trajectory(5, initial=whole[3]) == pytest.approx(whole[3:], rel=1e-4)


@pytest.mark.parametrize(
    ("prior", "channel", "spectrum", "expected"),
    [
        # The known thresholds of the binary perceptron and of real phase retrieval.
        (priors.Ising(), channels.Sign(), IID, (None, 1.245, 1.493)),
        (priors.Gaussian(), channels.Absolute(), IID, (0.5, 1, 1.1285)),
        # The rest are from a separate, direct iteration of the equations.
        (
            priors.Gaussian(),
            channels.Absolute(),
            lambda x: SingularValues([1], alpha=x),
            (1.5, 1, 1.584),
        ),
        (SPARSE, NOISELESS, IID, (None, 0.2, 0.355)),
        (priors.GaussBernoulli(0.4), NOISELESS, RowOrthogonal, (None, 0.4, 0.589)),
        # A Gaussian signal needs a square matrix.
        (priors.Gaussian(), NOISELESS, IID, (None, 1, 1)),
        # With this much noise the error falls smoothly, even where it drops below 1e-14.
        (priors.Ising(), channels.Gaussian(0.5), IID, (None, None, None)),
    ],
)
def test_thresholds(prior, channel, spectrum, expected):
    found = thresholds(prior, channel, spectrum=spectrum)
    assert (found.weak, found.information, found.algorithmic) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give either alpha"),
        ({"alpha": 1, "spectrum": IID(1)}, "give either alpha"),
        ({"alpha": 0}, "alpha is 0"),
        ({"alpha": 0.5, "spectrum": RowOrthogonal, "method": "amp"}, "use the method vamp"),
        ({"alpha": 1, "start": "warm"}, "unknown start"),
        ({"spectrum": Semicircle()}, "rectangular law"),
        ({"spectrum": np.zeros((2, 3))}, "matrix is zero"),
        ({"alpha": 1, "channel": channels.Gaussian()}, "no value for variance"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        state_evolution(**{"prior": SPARSE, "channel": NOISELESS, **arguments})
