"""Ordinary calls at the ends of their ranges: no couplings, no limit, a run that cannot end."""

import json

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.special

import plefka_sym as ps
from plefka_sym import priors
from plefka_sym.models.labelled import Labelled, Sites
from plefka_sym.solvers.saving import save_solution

CHAIN = np.eye(10, k=1)


def sk(size):
    J = ps.spectra.Semicircle().sample(size, rng=size)
    return J - np.diag(J.diagonal())


def is_refused(J, prior=priors.Exponential(1)):  # noqa: B008
    try:
        ps.solve(ps.Pairwise(J, prior), order=1, max_iterations=1)
    except ps.ConvergenceError:
        return False
    except ps.InputError as error:
        return "Z is infinite" in str(error)
    return False


def test_repulsion_does_not_hide_an_attractive_pair():
    J = -0.1 * (1 - np.eye(4))
    J[0, 1] = J[1, 0] = -1
    assert not is_refused(J)
    J[2, 3] = J[3, 2] = 0.01
    assert is_refused(J)


def test_positive_sites_are_refused_when_some_group_of_them_grows():
    """By Kaplan's criterion (2000), some principal block then has a positive growing mode."""
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(150):
        J = np.triu(rng.uniform(-1.5, 0.9, (6, 6)), 1)
        J = J + J.T - np.eye(6)
        grows = False
        for mask in (np.arange(1, 64)[:, None] >> np.arange(6) & 1).astype(bool):
            values, vectors = np.linalg.eigh(J[np.ix_(mask, mask)])
            grows |= bool(np.any((values > 0) & (np.ptp(np.sign(vectors), axis=0) == 0)))
        assert is_refused(J) == grows
        verdicts.append(grows)
    assert 10 < sum(verdicts) < 140


@pytest.mark.parametrize("size", [3, 40])
def test_a_field_may_not_undo_an_exponential_tail(size):
    def model(total):
        return ps.Bipartite(np.full((size, 1), total / size), [priors.Ising(), priors.Laplace(1)])

    for infinite in (model(1.2), ps.Pairwise(np.eye(2) - 1, priors.Exponential(1), fields=2)):
        with pytest.raises(ps.InputError, match="Z is infinite"):
            ps.solve(infinite)
    ups, found = np.arange(size + 1), ps.solve(model(0.3))
    Z = scipy.special.comb(size, ups) @ (1 / (1 - (0.3 * (2 * ups / size - 1)) ** 2))
    assert found.log_partition == pytest.approx(np.log(Z), abs=0.01)


@pytest.mark.parametrize("noise", [1e-5, 1e-7, 1e-9])
def test_variances_keep_their_digits_at_a_tiny_noise(noise):
    rng = np.random.default_rng(0)
    F = rng.normal(size=(50, 60)) / 7
    y = F[:, :3] @ [2, -2, 1.5] + noise * rng.normal(size=50)
    found = ps.solve(ps.GLM(F, y, priors.GaussBernoulli(0.1), ps.channels.Gaussian(noise**2)))
    truth = np.linalg.inv(F[:, :3].T @ F[:, :3]).diagonal()
    assert found.variance[:3] / noise**2 == pytest.approx(truth, rel=0.02)


@pytest.mark.parametrize("J", [sk(100), sk(50), scipy.linalg.block_diag(sk(17), sk(18))])
@pytest.mark.parametrize("budget", [1e18, np.inf])
def test_a_vast_budget_leaves_an_easy_model_easy(J, budget):
    model = ps.Pairwise(J, fields=0.2, beta=0.2)
    usual, found = ps.solve(model), ps.solve(model, budget=budget)
    assert found.reliable
    assert found.method == usual.method
    assert found.mean == pytest.approx(usual.mean, abs=1e-3)


def test_a_start_that_runs_into_the_edge_of_its_prior_fails_alone():
    model = ps.Pairwise(sk(12), priors.Gaussian(), beta=0.5, fields=0.5)
    with pytest.raises(ps.ConvergenceError, match="no step is admissible"):
        ps.solve(model, order=4, start=np.zeros(12))
    assert not ps.solve(model, order=4, start=np.zeros((2, 12))).converged.any()


def test_a_batch_calls_back_at_each_step():
    model, steps = ps.Pairwise(sk(9), beta=0.3, fields=0.1), []
    watched = ps.solve(model, "tap", start=np.zeros((2, 9)), callback=steps.append)
    assert len(steps) == watched.iterations.sum() > 2
    assert watched.mean == pytest.approx(ps.solve(model, "tap", start=np.zeros((2, 9))).mean)


def test_a_start_that_vamp_cannot_take_is_shortened():
    rng, prior = np.random.default_rng(0), priors.GaussBernoulli(0.1)
    F = rng.normal(size=(30, 60)) / 8
    y = F @ prior.sample(60, rng=rng) + 0.1 * rng.normal(size=30)
    model = ps.GLM(F, y, prior, ps.channels.Gaussian(0.01))
    for found in ps.solve(model, "vamp", start=rng.normal(size=(3, 60))):
        assert found.mean == pytest.approx(ps.solve(model, "vamp").mean, abs=1e-6)
    assert "NOT RELIABLE" in repr(ps.solve(model, budget=1e8))


def test_a_solution_of_another_prior_serves_as_a_start():
    start = ps.solve(ps.Pairwise(sk(30), priors.Discrete([-1, 0, 1]), 0.3, 1.0), "tap")
    model = ps.Pairwise(sk(30), priors.Gaussian(variance=4), 0.1, 0.05)
    assert ps.solve(model, "amp", start=start).mean == pytest.approx(ps.solve(model).mean)


@pytest.mark.parametrize(("tolerance", "unit"), [(1e-3, 1), (None, 1000)])
def test_the_covariance_on_a_chain_is_exact_at_any_tolerance_and_scale(tolerance, unit):
    model = ps.Pairwise(CHAIN, priors.Discrete([-unit, unit]), 0.1 / unit, 0.8 / unit**2)
    found = ps.solve(model, "bethe", tolerance=tolerance).covariance()
    assert found == pytest.approx(ps.solve(model, "exact").covariance(), abs=1e-4 * unit**2)


def test_bethe_without_couplings_and_without_enough_steps():
    free = ps.solve(ps.Pairwise(np.zeros((3, 3)), fields=0.3), "bethe")
    assert free.mean == pytest.approx(np.tanh([0.3] * 3))
    with pytest.raises(ps.ConvergenceError):
        ps.solve(ps.Pairwise(CHAIN, fields=0.3), "bethe", damping=0.5, max_iterations=2)


def test_a_diagonal_does_not_hide_a_tree():
    children = np.arange(1, size := 60_000)
    tree = scipy.sparse.csr_array((np.ones(size - 1), (children, (children - 1) // 2)), (size,) * 2)
    plain, shifted = (
        ps.solve(
            ps.Pairwise(tree + tree.T + d * scipy.sparse.eye_array(size), fields=0.01, beta=0.9)
        )
        for d in (0, 1)
    )
    assert "no cycle" in shifted.reason
    assert shifted.log_partition == pytest.approx(plain.log_partition + 0.45 * size)


@pytest.mark.parametrize("empty", [0, 3])
def test_a_sparse_matrix_too_tall_to_hold_has_its_exact_spectrum(empty):
    rng = np.random.default_rng(0)
    rows, columns = np.arange(600_000), rng.integers(empty, 200, 600_000)
    F = scipy.sparse.csr_array((rng.normal(size=len(rows)), (rows, columns)))
    y = F @ rng.normal(size=200) + rng.normal(size=len(rows))
    found = ps.solve(ps.GLM(F, y, priors.Gaussian(), ps.channels.Gaussian(1)), "vamp")
    precisions = 1 + (F * F).sum(axis=0)
    assert found.mean == pytest.approx(y @ F / precisions, abs=1e-7)
    assert found.variance.mean() == pytest.approx(np.mean(1 / precisions))


def test_a_vast_degeneracy_is_saved_as_a_power(tmp_path):
    pairs = scipy.sparse.kron(scipy.sparse.eye_array(15_000), 1 - np.eye(2))
    found = ps.solve(ps.Pairwise(pairs, beta=2), order=1, start=np.ones(30_000))
    for suffix in ("json", "csv", "npz"):
        save_solution(found, tmp_path / f"x.{suffix}")
    assert json.loads((tmp_path / "x.json").read_text())["degeneracy"] == "2^15000"
    assert ",2^15000," in (tmp_path / "x.csv").read_text()
    with np.load(tmp_path / "x.npz") as saved:
        assert saved["degeneracy"] == "2^15000"


def test_a_model_is_not_saved_as_another(tmp_path):
    model = Labelled(Sites(["a", "b"], [(0, 1)] * 2), 1 - np.eye(2), [0.2, 0.1])
    model.replace(prior=priors.Binary()).save(tmp_path / "same.json")
    with pytest.raises(ps.InputError, match="before replacing its prior"):
        model.replace(prior=priors.Ising()).save(tmp_path / "other.json")
