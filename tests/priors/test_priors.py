"""Priors against closed-form log z, differentiated in 150-digit arithmetic."""

import pickle
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from plefka_sym import priors as P
from plefka_sym.errors import InputError


def series(prior, a, b, order):
    """The Taylor coefficients of z(a, b + t), which are moments over factorials."""
    total = [mp.mpf(0)] * (order + 1)
    if prior.mixture is not None:
        pieces = []
        for w, mean, v in zip(*(map(mp.mpf, x) for x in prior.mixture), strict=True):
            d = 1 + a * v
            z = w * mp.exp((b * b * v + 2 * b * mean - a * mean**2) / (2 * d)) / mp.sqrt(d)
            pieces.append((z, z * (mean + b * v) / d, (mean + b * v) / d, v / d))
    else:
        scale = mp.mpf(float(prior.scale))
        density = mp.mpf(float(getattr(prior, "density", 1)))
        pieces = [(1 - density, 0, 0, 0)]
        signs = (-1, 1) if isinstance(prior, P.Laplace) else (1,)
        for s in signs:
            c, w = s * b - 1 / scale, density / scale / len(signs)
            z = mp.sqrt(mp.pi / (2 * a)) * mp.exp(c * c / (2 * a)) * mp.erfc(-c / mp.sqrt(2 * a))
            pieces.append((w * z, s * w * (c * z + 1) / a, s * c / a, 1 / a))
    for zeroth, first, m, v in pieces:
        moments = [zeroth, first]
        for n in range(1, order):
            moments.append(m * moments[n] + n * v * moments[n - 1])
        total = [
            t + x / mp.factorial(n) for n, (t, x) in enumerate(zip(total, moments, strict=True))
        ]
    return total


def exact(prior, a, b, order=12):
    with mp.workdps(700):
        z = series(prior, mp.mpf(a), mp.mpf(b), order)
        log = [mp.log(z[0])]
        for n in range(1, order + 1):
            log.append((z[n] - sum(k * log[k] * z[n - k] for k in range(1, n)) / n) / z[0])
        return np.array([float(c * mp.factorial(n)) for n, c in enumerate(log)])


ALL = [
    P.Ising(),
    P.Binary(),
    P.Discrete([-1, 0.5, 2, 3], [1, 2, 0.5, 0.1]),
    P.Discrete([-1, 0, 1], [1, 1e-12, 2]),
    P.Discrete([-1, 0, 1], [1, 0, 2]),
    P.Gaussian(0.3, 2),
    P.GaussBernoulli(0.1),
    P.GaussBernoulli(1 - 1e-12, 0.5, 2),
    P.GaussianMixture([1, 2, 3], [-1, 0.2, 2], [0.5, 0, 1]),
    P.Laplace(0.7),
    P.Exponential(2),
    P.SparseExponential(0.2, 1.5),
]
TILTS = [(1, 0.3), (0.5, -1.1), (2, -2.2), (1, -4), (1, -9), (3, 14), (1, 800), (1, -800),
         (1, 1e8), (1, -1e8), (1e14, 0.3), (1e14, 3e7), (-0.3, 0.4), (1e-9, 0.1)]  # fmt: skip


@pytest.mark.parametrize("prior", ALL, ids=repr)
def test_cumulants_are_accurate_in_relative_terms(prior):
    for a, b in TILTS:
        if a <= prior.min_precision:
            with pytest.raises(InputError, match="cannot be normalised"):
                prior.tilted(a, b)
            continue
        truth = exact(prior, a, b)
        slack = np.full(13, 1e-290)
        slack[0] = 1e-14
        if a == 1e14 and isinstance(prior, P.Laplace | P.GaussianMixture):
            # The components differ from one Gaussian only in their last digits.
            slack[1:] = 1e-10 * truth[2] ** (np.arange(1, 13) / 2)
        for order, tolerance in [(12, 1e-8), (2, 1e-11), (1, 1e-11), (0, 1e-11)]:
            error = abs(prior.tilted(a, b, order) - truth[: order + 1])
            assert (error <= (tolerance * abs(truth) + slack)[: order + 1]).all(), (a, b, order)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    "build",
    [
        lambda u: P.Discrete([-u, 0, 2 * u], 1),
        lambda u: P.GaussBernoulli(0.2, u, u * u),
        lambda u: P.Laplace(u),
        lambda u: P.SparseExponential(0.3, u),
    ],
)
def test_units_do_not_matter(build, unit):
    b = np.array([-800, -2, 0.4, 7])
    scaled = build(unit).tilted(2 / unit**2, b / unit, 12) / unit ** np.arange(13)[:, None]
    assert_allclose(scaled, build(1).tilted(2, b, 12), rtol=1e-7, atol=1e-200)


@pytest.mark.parametrize(
    ("build", "rows"),
    [
        (lambda x: P.GaussBernoulli(x, x, 1 + x), [0, 0.3, 1]),
        (lambda x: P.Gaussian(x, x), [0, 0.3, 1]),
        (lambda x: P.SparseExponential(x, 1 + x), [0, 0.3, 1]),
        (lambda x: P.Discrete([-1, 0, 2], x), [[1, 0, 1], [1, 2, 3], [0, 0, 1]]),
        (lambda x: P.GaussianMixture([1, 2], x, x), [[1, 0], [1, 2], [3, 0.5]]),
    ],
)
def test_parameters_vary_by_site(build, rows):
    rows = np.array(rows, float)
    prior, b = build(rows), np.random.default_rng(0).normal(size=(4, 3))
    assert prior.sites == 3
    for order in (2, 5):
        each = [build(x).tilted(0.7, b[:, i], order) for i, x in enumerate(rows)]
        assert_allclose(prior.tilted(0.7, b, order), np.stack(each, axis=-1), atol=1e-14)
    sweep = [0.5, 30]
    assert_allclose(prior.average(sweep), np.mean([build(x).average(sweep) for x in rows], axis=0))
    assert_allclose(prior.sample((20000, 3), rng=0).mean(axis=0), prior.tilted(0, 0)[1], atol=0.08)
    with pytest.raises(InputError, match="3 sites"):
        prior.tilted(1, np.zeros(4))


@pytest.mark.parametrize("prior", ALL, ids=repr)
def test_samples_and_outcomes_follow_the_prior(prior):
    _, mean, variance = prior.tilted(0, 0)
    x = prior.sample(40000, rng=1)
    assert_allclose([x.mean(), x.var()], [mean, variance], rtol=0.06, atol=0.02)
    a = np.array([0, 1e-8, 0.3, 10, 1e4, 1e14])
    b, weights = prior.outcomes(a)
    _, m, v = prior.tilted(a, b)
    assert_allclose((weights * m).sum(axis=0), mean, atol=1e-8)
    assert_allclose((weights * (m * m + v)).sum(axis=0), prior.second_moment, rtol=1e-8)
    assert repr(pickle.loads(pickle.dumps(prior))) == repr(prior)
    assert "\n" not in prior.describe()


@pytest.mark.parametrize("a", [0.5, 20, 1e4, 1e10])
def test_sparse_mmse_matches_adaptive_quadrature(a):
    prior = P.GaussBernoulli(0.1)

    def part(width):
        def integrand(t):
            return prior.tilted(a, a**0.5 * t)[2] * np.exp(-((t / width) ** 2) / 2) / width

        pieces = [(0, 5), (5, 10), (10, 10 + 10 * width)]
        return sum(quad(integrand, *ends, epsabs=0)[0] for ends in pieces) * (2 / np.pi) ** 0.5

    assert_allclose(prior.average(a)[1], 0.9 * part(1) + 0.1 * part((1 + a) ** 0.5), rtol=1e-6)


@pytest.mark.parametrize(
    "known",
    [
        P.GaussBernoulli(0.2),
        P.Exponential(1),
        P.Discrete([0, 1, 3], [1, 2, 1]),
        P.GaussianMixture([1, 1, 1], [-1, 0.7, 0], [0, 0, 1]),
        P.GaussianMixture([1, 1e-3], [0.5, 0], [1e-4, 100]),
    ],
)
def test_a_users_prior_is_averaged_at_any_precision(known):
    """Its atoms and narrow peaks have to be found from its tilts."""

    class Own(P.Prior):
        def tilted(self, a, b, order=2):
            return known.tilted(a, b, order)

    a = 10.0 ** np.array([0, 2, 4, 7, 10, 13, 15, 18])
    (log_z, mmse), truth = Own().average(a), known.average(a)
    assert_allclose(log_z, truth[0], rtol=1e-6)
    assert_allclose(a * mmse, a * truth[1], rtol=1e-6, atol=1e-8)


def test_a_users_prior_needs_one_method():
    built_in = P.Discrete([-1, 0, 2], [1, 2, 3])

    class Mine(P.Prior):
        def tilted(self, a, b, order=2):
            return built_in.tilted(a, b, order)

    class Listed(Mine):
        values = built_in.values

    mine = Mine()
    assert (mine.unknown, mine.sites, mine.mixture, repr(mine)) == ((), None, None, "Mine()")
    assert mine.guess(1, 1).learn(1, 1) is mine
    assert_allclose(mine.average([0.1, 3]), built_in.average([0.1, 3]), rtol=1e-6)
    assert_allclose(Listed().marginals(1, [0.2, -1]), built_in.marginals(1, [0.2, -1]))
    assert_allclose(Listed().sample(9000, rng=0).mean(), 5 / 6, atol=0.05)


@pytest.mark.parametrize(
    ("truth", "start"),
    [
        (P.GaussBernoulli(0.1, 0, 4), P.GaussBernoulli()),
        (P.GaussBernoulli(0.3, 2, 0.5), P.GaussBernoulli(None, None, None)),
        (P.Gaussian(1, 3), P.Gaussian(None, None)),
        (P.Discrete([-1, 0, 1], [0.2, 0.5, 0.3]), P.Discrete([-1, 0, 1], None)),
        (P.GaussianMixture([0.3, 0.7], [-2, 1], [0.5, 0.2]), P.GaussianMixture([0.3, 0.7])),
        (P.Laplace(3), P.Laplace()),
        (P.SparseExponential(0.2, 2), P.SparseExponential()),
    ],
    ids=repr,
)
def test_learning_raises_the_evidence_and_finds_the_truth(truth, start):
    rng, a = np.random.default_rng(0), 25
    b = a * truth.sample(10000, rng=rng) + 5 * rng.normal(size=10000)
    with pytest.raises(InputError, match="has no value"):
        start.tilted(a, b)
    prior, evidence = start.guess(truth.second_moment, 0.5), []
    for _ in range(25):
        evidence.append(prior.tilted(a, b)[0].mean())
        prior = prior.learn(a, b)
    assert np.diff(evidence).min() > -1e-10
    assert (prior.learned, prior.unknown) == (start.unknown, ())
    for name, value in truth.parameters.items():
        assert_allclose(prior.parameters[name], value, rtol=0.1)


def test_what_the_solvers_ask():
    assert P.Discrete([2, 0, 1, 2], [1, 0, Fraction(1, 2), 1]).values.tolist() == [2, 1]
    assert_allclose(P.Discrete([2, 0, 1, 2], [1, 0, 2, 1]).marginals(0, [0]), [[0.5, 0.5]])
    assert P.Discrete([[0, 1], [0, 2]], 1).values is None
    assert P.Ising().min_precision == -np.inf
    assert P.GaussBernoulli([0, 0.5], 0, 4).min_precision.tolist() == [-np.inf, -0.25]
    assert_allclose(P.GaussBernoulli(0.1).marginals(0, [0]), [[0.9, 0.1]])
    assert [p.is_gaussian for p in (P.Gaussian(), P.GaussBernoulli(1), P.Ising())] == [1, 1, 0]
    assert P.GaussBernoulli(0.1).unknown == P.Gaussian().unknown == ()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: P.GaussBernoulli(1.5), "density is 1.5, but must be between 0 and 1"),
        (lambda: P.Gaussian(0, [1, -1]), r"variance\[1\] is -1"),
        (lambda: P.Gaussian([0, 0, 0], [1, 1]), "mean has 3, variance has 2"),
        (lambda: P.Gaussian(np.nan), "mean is nan"),
        (lambda: P.Gaussian(1j), "complex"),
        (lambda: P.Laplace("wide"), "real numbers"),
        (lambda: P.Laplace(0), "positive"),
        (lambda: P.Discrete([0, 1], [1, 1, 1]), "values has 2, weights has 3"),
        (lambda: P.Discrete([0, 1], [[1, 1], [0, 0]]), r"weights\[1\] is 0"),
        (P.GaussianMixture, "none is a list"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()
