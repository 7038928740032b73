"""Order along planted directions, against published values, exact sums and finite matrices."""

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp, softmax

import plefka_sym as ps
from plefka_sym import priors
from plefka_sym.errors import InputError
from plefka_sym.spectra import Hopfield, RandomOrthogonal, Semicircle
from plefka_sym.theory import capacity, one_step_rsb, replica_symmetric

SK = Semicircle()


@pytest.mark.parametrize(
    ("strength", "field", "low"),
    [(0.8, 0.1, -1), (-3, 0.5, -1), (1.5, -0.05, -1), (-10, 0, 0), (8, -3.9, 0), (8, -4.1, 0)],
)
def test_curie_weiss_against_the_sum_over_the_magnetisation(strength, field, low):
    """The last two lie on either side of a jump."""
    n = 10**5
    up = np.arange(n + 1)
    m = low + (1 - low) * up / n
    logs = gammaln(n + 1) - gammaln(up + 1) - gammaln(n - up + 1)
    logs += n * (strength * m**2 / 2 + field * m)
    prior = priors.Ising() if low else priors.Binary()
    found = replica_symmetric(np.full((30, 30), strength / 30), prior=prior, field=field)
    assert found.stable
    assert (found.mean, *found.order) == pytest.approx([softmax(logs) @ m] * 2, abs=1e-4)
    assert found.free_entropy == pytest.approx(logsumexp(logs) / n, abs=1e-4)


def test_the_nishimori_line():
    """At β = J0 the order equals the overlap, and the energy is −J0/2 (Nishimori 1981)."""
    found = replica_symmetric(SK, 1.5, planted=1.5)
    assert found.order[0] == pytest.approx(found.overlap) != 0
    assert (found.energy, found.stable) == (pytest.approx(-0.75), True)


def test_the_glass_and_the_paramagnet_have_no_order():
    for beta, strength in [(0.6, 1.5), (2, 0.8)]:
        found = replica_symmetric(SK, beta, planted=strength)
        assert found.order == (0,)
        assert found.free_entropy == pytest.approx(replica_symmetric(SK, beta).free_entropy)


def test_hopfield_retrieval():
    """Amit, Gutfreund and Sompolinsky (1985): 0.138, 0.051, and an order of 0.967 at the end."""
    found = capacity()
    assert found.retrieval == pytest.approx(0.138, abs=5e-4)
    assert found.equilibrium == pytest.approx(0.051, abs=1e-3)
    law = Hopfield(0.1379)
    last = replica_symmetric(law, 1e4, planted=1, start="ordered")
    assert last.order[0] == pytest.approx(0.967, abs=2e-3)
    assert replica_symmetric(law, 1e4, planted=1).order == (0,)


def test_gaussian_spins_against_their_integral_on_one_matrix():
    """This is exact for any matrix, here one whose row sums are far from a random rotation's."""
    n, beta = 60, 0.4
    weights = np.random.default_rng(0).uniform(size=n)
    J = RandomOrthogonal().sample(n, rng=1) / 2 + np.outer(weights, weights) * 3 / n
    response = np.linalg.inv(np.eye(n) - beta * J)
    found = replica_symmetric(J, beta, prior=priors.Gaussian(), field=0.7)
    means = 0.7 * response.sum(axis=1)
    assert (found.mean, found.overlap) == pytest.approx((means.mean(), means @ means / n), rel=2e-3)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_pattern_in_a_matrix_against_tap(is_named):
    n, beta = 300, 0.7
    u = np.random.default_rng(0).choice([-1.0, 1.0], n)
    J = SK.sample(n, rng=1) + 2.5 * np.outer(u, u) / n
    m = before = u
    for _ in range(200):
        m, before = np.tanh(beta * J @ m - beta**2 * (1 - m @ m / n) * before), m
    found = replica_symmetric(J, beta, pattern=u if is_named else None)
    assert found.overlap == pytest.approx(m @ m / n, abs=0.025)
    assert abs(found.order[0]) == pytest.approx(u @ m / n, abs=0.03)


def test_retrieval_in_a_hopfield_matrix_against_sampling():
    n, beta, rng = 400, 2.5, np.random.default_rng(0)
    patterns = rng.choice([-1.0, 1.0], (20, n))
    J = (patterns.T @ patterns - 20 * np.eye(n)) / n
    x, samples = patterns[0].copy(), []
    for _ in range(100):
        for i, noise in enumerate(rng.logistic(size=n)):
            x[i] = 1 if 2 * beta * (J[i] @ x) > noise else -1
        samples.append([x @ patterns[0] / n, -x @ J @ x / (2 * n)])
    found = replica_symmetric(J, beta, pattern=patterns[0], start="ordered")
    sampled = np.mean(samples[10:], axis=0)
    assert (found.order[0], found.energy) == pytest.approx(sampled, abs=0.015)


def test_a_mean_coupling_in_a_field_against_solve():
    J = ps.sherrington_kirkpatrick(400, rng=0).J / 2 - 2 / 400
    mean = ps.solve(ps.Pairwise(J, priors.Ising(), 0.8), "tap").mean.mean()
    assert replica_symmetric(J, field=0.8).mean == pytest.approx(mean, abs=0.01)


def test_a_weak_mean_coupling_in_a_field_against_tap():
    J = ps.sherrington_kirkpatrick(200, rng=0).J
    J = J + (0.35 / 200 - J.sum() / 200 / 199) * (1 - np.eye(200))
    tap = ps.solve(ps.Pairwise(J, fields=0.1, beta=0.7), order=2).mean.mean()
    assert ps.theory.replica_symmetric(J, 0.7, field=0.1).mean == pytest.approx(tap, abs=0.01)


def test_many_outliers_stay_in_the_law():
    J = ps.hopfield(400, 0.05, rng=1).J
    state = ps.theory.replica_symmetric(J, 0.7)
    assert not any(state.order)
    assert state.free_entropy > np.log(2)


def test_the_stronger_of_two_patterns_wins():
    signs = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    both = replica_symmetric(SK, 0.8, planted=[1.8, 2], pattern=signs)
    assert both.order == pytest.approx((0, *replica_symmetric(SK, 0.8, planted=2).order))


@pytest.mark.parametrize(("beta", "strength"), [(2, 2), (1.1, 1.05)])
def test_one_step_finds_a_ferromagnet_unbroken(beta, strength):
    found, symmetric = (f(SK, beta, planted=strength) for f in (one_step_rsb, replica_symmetric))
    assert (found.phase, found.stable) == ("symmetric", True)
    assert found.order == pytest.approx(symmetric.order)


def test_a_glass_orders_as_soon_as_the_mean_coupling_exceeds_its_susceptibility():
    assert one_step_rsb(SK, 2, planted=1.02).order[0] > 0.01


def test_one_step_keeps_the_order_stationary():
    """∂φ/∂θ = βM²/2 and ∂φ/∂β = −energy hold only at a stationary point."""
    here, there = (
        one_step_rsb(SK, 4 + step, planted=1.2 + step, block_size=0.4) for step in (0, 1e-4)
    )
    assert (here.phase, here.order[0] > 0.3) == ("glass", True)
    slope = np.mean([x.beta * x.order[0] ** 2 / 2 - x.energy for x in (here, there)])
    assert there.free_entropy - here.free_entropy == pytest.approx(1e-4 * slope, rel=1e-5)


@pytest.mark.parametrize(
    ("spectrum", "options", "message"),
    [
        (np.eye(3), {"planted": 1}, "already holds"),
        (np.eye(3), {"pattern": [1, 1]}, "each of the 3 sites"),
        (SK, {"pattern": [1, -1]}, "needs a strength"),
        (SK, {"planted": [1, 2]}, "as many columns"),
        (SK, {"planted": 1, "pattern": [0, 0]}, "not 0"),
        (SK, {"start": "ordered"}, "needs a direction"),
        (SK, {"start": "cold"}, "start must be"),
        (SK, {"planted": 3, "beta": 0.35, "prior": priors.Gaussian()}, "below 0.3"),
    ],
)
def test_bad_input(spectrum, options, message):
    with pytest.raises(InputError, match=message):
        replica_symmetric(spectrum, **options)
