"""Predictions from one matrix: its edge, its outliers and its size."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csr_array, eye_array
from scipy.stats import beta as beta_law
from scipy.stats import laplace, norm

import plefka_sym as ps
from plefka_sym import theory
from plefka_sym.errors import InputError


def sk(seed):
    return ps.sherrington_kirkpatrick(400, rng=seed).J


@pytest.mark.parametrize("seed", range(6))
def test_the_edge_of_sk_and_of_iid(seed):
    values = np.linalg.eigvalsh(sk(seed))
    assert theory.spherical(values).critical_beta == pytest.approx(1, abs=0.07)
    assert theory.replica_symmetric(values, 0.79).stable
    F = np.random.default_rng(seed).normal(size=(200, 400)) / 20
    assert theory.bipartite_spherical(F).critical_beta == pytest.approx(0.5**-0.25, rel=0.07)


@pytest.mark.parametrize("mean", [0, 1.3, 2])
def test_the_interval_covers_the_critical_point(mean):
    """SK with a mean coupling J0 condenses at 1/max(J0, 1)."""
    matrices = (ps.sherrington_kirkpatrick(150, rng=k).J + mean / 150 for k in range(30))
    low, high = np.transpose([theory.spherical(J).critical_interval for J in matrices])
    truth = 1 / max(mean, 1)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.median(high / low) < {0: 1.75, 1.3: 1.8, 2: 1.4}[mean]
    assert np.mean(high == np.inf) <= 0.1


@pytest.mark.parametrize("power", [-0.5, 0, 0.25, 1, 2])
def test_the_interval_covers_any_power_at_the_edge(power):
    """The density (1 − λ)^p on [0, 1] has S(1) = (p + 1)/p, which is infinite for p ≤ 0."""
    law, truth = beta_law(1, power + 1), (power + 1) / power if power > 0 else np.inf
    even = theory.spherical(law.ppf((np.arange(400) + 0.5) / 400))
    assert even.critical_beta == pytest.approx(truth, rel=0.4)
    drawn = [theory.spherical(law.rvs(400, random_state=k)) for k in range(20)]
    covered = [x.critical_interval[0] <= truth <= x.critical_interval[1] for x in [even, *drawn]]
    assert covered[0]
    assert sum(covered) >= 19


def lattice(side, dimension):
    ring, J = np.roll(np.eye(side), 1, 0), np.zeros((1, 1))
    for _ in range(dimension):
        J = np.kron(J, np.eye(side)) + np.kron(np.eye(len(J)), ring + ring.T)
    return J


@pytest.mark.parametrize(
    ("side", "dimension", "truth"), [(200, 1, np.inf), (20, 2, np.inf), (8, 3, 0.252731)]
)
def test_the_interval_covers_a_lattice(side, dimension, truth):
    """Berlin and Kac (1952): no transition below three dimensions, and Watson's integral there."""
    low, high = theory.spherical(lattice(side, dimension)).critical_interval
    assert 0 < low < truth <= high


@pytest.mark.parametrize("predict", [theory.replica_symmetric, theory.glass_temperatures])
def test_a_matrix_unlike_a_rotation_is_refused(predict):
    J, halves = sk(0), np.repeat([0.3, 1.3], 200)
    for matrix, cause in [
        (csr_array(lattice(6, 2)), "about 4 strong couplings"),
        (J + np.diag(halves), "diagonal varies"),
        (J * np.outer(halves, halves), "total strength"),
    ]:
        with pytest.raises(InputError, match=cause):
            predict(matrix)


def test_the_rotated_model_of_a_lattice_can_be_asked_for():
    """To second order its free entropy is log 2 + β² c_2/4."""
    law = ps.spectra.Empirical(lattice(12, 2))
    assert theory.replica_symmetric(law, 0.01).free_entropy == pytest.approx(np.log(2) + 1e-4)
    assert theory.replica_symmetric(law, 0.01, field=0.1).mean == pytest.approx(0.0996, abs=1e-4)


def test_state_evolution_refuses_a_matrix_that_sees_half_the_unknowns():
    with pytest.raises(InputError, match="FᵀF is not like one"):
        theory.state_evolution(ps.priors.Ising(), ps.channels.Sign(), spectrum=np.eye(50, 100))


def test_a_wide_matrix_is_judged_without_its_larger_gram_matrix():
    rng = np.random.default_rng(0)
    F, model = rng.normal(size=(50, 3000)) / 55, (ps.priors.Gaussian(), ps.channels.Gaussian(0.1))
    theory.state_evolution(*model, spectrum=F[:, :100])
    tracemalloc.start()
    theory.state_evolution(*model, spectrum=F)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * F.nbytes
    G = rng.normal(size=(200, 400))
    for matrix, cause in [
        (G * np.repeat([0.5, 1.5], 200), "diagonal varies"),
        (np.hstack([np.eye(200), np.eye(200)]), "about 1 strong couplings"),
    ]:
        with pytest.raises(InputError, match=cause):
            theory.state_evolution(*model, spectrum=matrix)


@pytest.mark.parametrize("law", [norm, laplace])
def test_a_thin_tail_is_no_outlier(law):
    even = law.ppf((np.arange(400) + 0.5) / 400)
    for values in [even, *(law.rvs(size=400, random_state=k) for k in range(10))]:
        found, whole = (
            theory.replica_symmetric(x, 0.1, field=0.1) for x in (values, ps.spectra.Atoms(values))
        )
        assert found.free_entropy == pytest.approx(whole.free_entropy, abs=1e-10)
    for values in (np.append(even, 12), np.linalg.eigvalsh(sk(0) + 3 / 400)):
        with pytest.raises(InputError, match="Give the matrix"):
            theory.replica_symmetric(values, 0.1, field=0.1)


@pytest.mark.parametrize("mean", [0.8, -3])
def test_eigenvalues_with_an_outlier_and_a_field_ask_for_the_matrix(mean):
    J = sk(0) / 10 + mean / 400
    for spectrum in (ps.spectra.Empirical(J), np.linalg.eigvalsh(J)):
        with pytest.raises(InputError, match="Give the matrix"):
            theory.replica_symmetric(spectrum, field=0.1)
        with pytest.raises(InputError, match="Give the matrix"):
            theory.replicated_free_entropy(spectrum, [[1]], prior=ps.priors.Binary())
        assert theory.replica_symmetric(spectrum, field_variance=0.1).stable
    with pytest.raises(InputError, match="uniform coupling"):
        theory.replicated_free_entropy(J, [[1]])
    rotated = theory.replica_symmetric(ps.spectra.Atoms(np.linalg.eigvalsh(J)), field=0.1)
    assert rotated.mean == pytest.approx(np.tanh(0.1), abs=1e-3)
    assert theory.replica_symmetric(np.linalg.eigvalsh(sk(0)), 0.5, field=0.1).stable


def test_a_weak_uniform_coupling_leaves_no_bias():
    ratios = [1.3 * theory.spherical(sk(k) + 1.3 / 400).critical_beta for k in range(8)]
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


def test_an_empirical_law_is_its_matrix():
    values = np.linalg.eigvalsh(sk(0) + 3 / 400)
    law = ps.spectra.Empirical(values)
    assert theory.spherical(law).critical_beta == pytest.approx(1 / 3, rel=0.07)
    assert "outlier" in theory.replica_symmetric(law, 0.5).verdict
    assert theory.spherical(ps.spectra.Empirical([-1, 1] * 50)).critical_beta == np.inf


def test_a_close_pair_at_the_edge_changes_little():
    values = np.linalg.eigvalsh(sk(0))
    before = theory.spherical(values).critical_beta
    values[-2] = values[-1] - 1e-6
    assert theory.spherical(values).critical_beta == pytest.approx(before, abs=0.03)


@pytest.mark.parametrize("solve", [theory.replica_symmetric, theory.one_step_rsb])
@pytest.mark.parametrize("communities", [1, 2])
def test_outliers_condense_at_the_curie_point(solve, communities):
    """A mean coupling J0/N orders at beta = 1/J0 (Sherrington and Kirkpatrick 1975)."""
    size = 400 // communities
    values = np.linalg.eigvalsh(
        sk(0) + np.kron(np.eye(communities), np.full((size, size), 3 / size))
    )
    assert theory.spherical(values).critical_beta == pytest.approx(1 / 3, rel=0.07)
    assert solve(values, 0.3).stable
    for beta in (0.37, 0.5):
        assert "outlier" in solve(values, beta).verdict


def test_an_outlier_above_an_atom():
    assert theory.spherical(np.full((50, 50), 2 / 50)).critical_beta == pytest.approx(0.5)
    assert theory.replica_symmetric(np.full((50, 50), 2 / 50), 0.49).stable
    assert not theory.replica_symmetric([0] * 49 + [2], 0.51).stable


def test_the_interval_of_an_outlier_above_an_atom_covers():
    matrices = (ps.spectra.RandomOrthogonal().sample(100, rng=n) + 2 / 100 for n in range(20))
    intervals = np.array([ps.theory.spherical(J, 0.1).critical_interval for J in matrices])
    assert np.sum((intervals[:, 0] < 0.5) & (intervals[:, 1] > 0.5)) >= 18


def test_repeated_eigenvalues_are_counted():
    assert (
        ps.theory.spherical(ps.spectra.Empirical([0] * 900 + [1] * 100), 1).critical_beta == np.inf
    )


def test_eigenvalues_alone_give_a_ferromagnet_no_glass_temperature():
    with pytest.raises(InputError, match="outlier eigenvalue"):
        theory.glass_temperatures([-1] * 50 + [1] * 50 + [5])


@pytest.mark.parametrize(
    "predict", [theory.spherical, theory.bipartite_spherical, theory.replica_symmetric]
)
def test_a_huge_sparse_matrix_is_refused(predict):
    with pytest.raises(InputError, match="100,000,000 entries"):
        predict(eye_array(10**6, format="csr"))
