"""Batches of starts, the gradient of log Z, and Boltzmann machines."""

import itertools

import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit, logsumexp
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM
from sklearn.utils.estimator_checks import check_estimator

import plefka_sym as ps
from plefka_sym import priors
from plefka_sym.estimators import BoltzmannMachine
from plefka_sym.learning import machines


def model_of(kind, change=0.0):
    rng = np.random.default_rng(0)
    J, h = rng.normal(size=(7, 7)) / 6, rng.normal(size=7) / 2
    J[1, 2] += change
    ring = np.triu(J, 1) * (abs(np.subtract.outer(range(7), range(7))) < 3)
    return {
        "ising": lambda: ps.Pairwise(np.triu(J), fields=h, beta=0.7),
        "sparse": lambda: ps.Pairwise(
            scipy.sparse.block_diag([ring] * 30), priors.Binary(), np.tile(h, 30)
        ),
        "three": lambda: ps.Pairwise(np.triu(J), priors.Discrete([-1, 0, 1]), h),
        "machine": lambda: ps.boltzmann_machine(
            2 * J[:4] - change * (np.arange(28) == 9).reshape(4, 7), h[:4], h
        ),
        "gaussian": lambda: ps.Bipartite(
            J[:4], (priors.Gaussian(), priors.Ising()), (h[:4], h), 0.8
        ),
    }[kind]()


KINDS = ["ising", "sparse", "three", "machine", "gaussian"]


@pytest.mark.parametrize(
    ("kind", "order"), [(x, k) for x in KINDS for k in (1, 2, 3, 4, 6) if (x, k) != ("three", 6)]
)
def test_a_batch_and_its_gradient(kind, order):
    model = model_of(kind)
    alone = ps.solve(model, order=order, tolerance=1e-12)
    batch = ps.solve(model, order=order, start=np.random.default_rng(0).random((3, model.size)))
    assert batch.converged.all()
    assert batch.mean == pytest.approx(np.tile(alone.mean, (3, 1)), abs=1e-8)
    assert batch.log_partition == pytest.approx(alone.log_partition)
    up, down = (
        ps.solve(model_of(kind, x), order=order, tolerance=1e-12).log_partition
        for x in (1e-4, -1e-4)
    )
    slope = (up - down) / 2e-4 / (30 if kind == "sparse" else 1)
    for gradient in (alone.gradient(), batch.gradient(), batch[-1].gradient()):
        assert gradient.couplings[1, 2] == pytest.approx(slope, abs=1e-7)
        assert np.hstack(gradient.fields) == pytest.approx(alone.mean, abs=1e-8)


@pytest.mark.parametrize("kind", ["ising", "machine"])
@pytest.mark.parametrize("method", [None, "amp", "adatap"])
def test_the_gradient_of_other_methods(kind, method):
    up, down = (ps.solve(model_of(kind, x), method).log_partition for x in (1e-4, -1e-4))
    gradient = ps.solve(model_of(kind), method).gradient()
    assert gradient.couplings[1, 2] == pytest.approx((up - down) / 2e-4, abs=1e-5)


def test_each_start_ends_on_its_own():
    magnet = ps.Pairwise((1 - np.eye(50)) / 25, fields=0.01)
    starts = np.outer([1, -1, 0.2], np.ones(50))
    for method in ("tap", "amp"):
        batch = ps.solve(magnet, method, start=starts)
        assert np.sign(batch.mean[:, 0]).tolist() == [1, -1, 1]
    starts[0] = batch.mean[0]
    steps = ps.solve(magnet, order=2, start=starts).iterations
    short = ps.solve(magnet, order=2, start=starts, max_iterations=steps.min())
    assert short.converged.tolist() == (steps == steps.min()).tolist() != [True] * 3
    assert not short[2].converged
    with pytest.raises(ps.InputError, match="name one"):
        ps.solve(magnet, start=starts)


@pytest.fixture(scope="module")
def digits():
    X = 1.0 * (np.random.default_rng(0).permutation(load_digits().data) > 7)
    return X[:1400], X[1400:], BoltzmannMachine(12, n_iter=20).fit(X[:1400])


def likelihoods(machine, X):
    W, b, a = machine.components_, machine.intercept_hidden_, machine.intercept_visible_
    h = np.array([*itertools.product([0, 1], repeat=len(W))])
    joint = logsumexp(h @ b + X @ W.T @ h.T, axis=1) + X @ a
    return joint - logsumexp(h @ b + np.logaddexp(0, h @ W + a).sum(axis=1))


def test_a_machine_takes_any_two_values():
    bits = np.random.default_rng(0).integers(2, size=(60, 6))
    machine = BoltzmannMachine(2, n_iter=3).fit(bits)
    assert BoltzmannMachine(2, n_iter=3).fit(bits + 1).score(bits + 1) == machine.score(bits)
    assert machine.score(10 * bits - 5) == machine.score(bits)


def test_no_score_rests_on_an_uncertain_log_z(monkeypatch):
    rng = np.random.default_rng(0)
    machine = machines.Machine(rng.normal(size=(40, 40)), np.zeros(40), np.zeros(40))
    monkeypatch.setattr(machines, "solve", lambda model: ps.solve(model, budget=1e6))
    with pytest.raises(ps.ConvergenceError, match="need log Z"):
        machine.log_likelihoods(np.ones((1, 40)))


def test_training_on_digits(digits):
    train, test, machine = digits
    assert machine.score_samples(test) == pytest.approx(likelihoods(machine, test))
    peer = BernoulliRBM(12, learning_rate=0.03, n_iter=40, random_state=0).fit(train)
    assert machine.score(test) > likelihoods(peer, test).mean()
    same = BoltzmannMachine(12, n_iter=20).fit(2 * train - 1)
    assert same.transform(2 * test - 1) == pytest.approx(machine.transform(test))


def test_every_start_on_a_trained_machine_reaches_a_stable_state(digits):
    _, test, machine = digits
    starts, W = np.c_[machine.transform(test), test][:40], machine.components_
    batch = ps.solve(machine.model_, order=2, start=starts)
    assert batch.converged.all()
    assert all(x.stability < 1 for x in batch[:10])
    h, v = np.split(batch.mean, [12], axis=1)
    assert expit(
        machine.intercept_visible_ + h @ W - (v - 0.5) * ((h - h * h) @ W**2)
    ) == pytest.approx(v, abs=1e-8)
    assert ps.solve(machine.model_, order=2, start=starts[5]).mean == pytest.approx(
        batch.mean[5], abs=1e-6
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_conventions_of_scikit_learn():
    results = check_estimator(BoltzmannMachine(4, n_iter=3))
    assert sum(x["status"] == "passed" for x in results) > 35
