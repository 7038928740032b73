"""Regression on real and on linked columns, beside scikit-learn's cross-validated estimators.

``data`` is five-fold cross-validation on scikit-learn's bundled sets. ``linked`` has 5 effects
among 1,000 linked columns. ``supports`` compares inclusion probabilities with long plain chains.
``sensing`` compares the default and mean field with the ladders, on small compressed-sensing jobs.
"""

import argparse
import time
import warnings

import numba
import numpy as np
from sklearn import datasets
from sklearn.linear_model import LassoCV, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import plefka_sym as ps
from plefka_sym.estimators import Classifier, Regressor


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def data(seed):
    folds = KFold(5, shuffle=True, random_state=seed)
    regression = (
        [RidgeCV(np.geomspace(1e-3, 1e4, 30)), LassoCV()],
        Regressor,
        "neg_mean_squared_error",
    )
    classification = (
        [LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)],
        Classifier,
        "neg_log_loss",
    )
    sets = {
        name: (getattr(datasets, f"load_{name}")(return_X_y=True), classification)
        for name in ("iris", "wine", "breast_cancer", "digits")
    }
    X, Y = datasets.load_linnerud(return_X_y=True)
    sets |= {f"linnerud {n}": ((X, y), regression) for n, y in enumerate(Y.T)}
    sets["diabetes"] = datasets.load_diabetes(return_X_y=True, scaled=False), regression
    for name, ((X, y), (peers, ours, scoring)) in sets.items():
        print(name, end="")
        for estimator in (ours(), *peers):
            whole = (
                estimator
                if isinstance(estimator, ours)
                else make_pipeline(StandardScaler(), estimator)
            )
            scores, seconds = timed(
                lambda x=whole, X=X, y=y, s=scoring: cross_val_score(x, X, y, cv=folds, scoring=s)
            )
            print(
                f" | {type(estimator).__name__} {-scores.mean():.4g} in {seconds / 5:.2f} s", end=""
            )
        print(flush=True)


def genotypes(rows, columns, link, rng):
    """Counts of two copies, whose hidden normals have the correlation ``link`` with a neighbour."""
    z = rng.normal(size=(columns, 2, rows))
    for j in range(1, columns):
        z[j] = link * z[j - 1] + np.sqrt(1 - link**2) * z[j]
    return (z > 0.4).sum(axis=1).T.astype(float)


def linked(seed):
    rng, rows = np.random.default_rng(seed), []
    for link in (0.9, 0.95, 0.99, 0.999) * 2:
        X, effects = genotypes(600, 1000, link, rng), np.zeros(1000)
        effects[rng.choice(1000, 5, replace=False)] = rng.choice([-0.6, 0.6], 5)
        y, row = X @ effects + rng.normal(size=600), []
        for estimator in (Regressor(), make_pipeline(StandardScaler(), LassoCV())):
            fit, seconds = timed(lambda x=estimator, X=X, y=y: x.fit(X, y))
            row += [np.var(fit.predict(X) - X @ effects) / np.var(X @ effects), seconds]
        rows.append(row)
        print(
            f"link {link}: error {row[0]:.4f} in {row[1]:.1f} s; LassoCV {row[2]:.4f} in "
            f"{row[3]:.1f} s",
            flush=True,
        )
    print(
        "average: error {:.4f} in {:.1f} s; LassoCV {:.4f} in {:.1f} s".format(
            *np.mean(rows, axis=0)
        )
    )


@numba.njit
def chain(gram, pull, density, variance, steps, rng):
    """Metropolis on the supports, by adding, dropping and swapping, each weighed afresh."""
    size = len(pull)
    now, counts, weight = np.zeros(size, np.bool_), np.zeros(size), 0.0
    for step in range(steps):
        new, i, on = now.copy(), int(rng.random() * size), np.flatnonzero(now)
        if step % 2:
            new[i] = not new[i]
        elif len(on):
            j = on[int(rng.random() * len(on))]
            new[i], new[j] = new[j], new[i]
        on, log = np.flatnonzero(new), 0.0
        if len(on):
            block = gram[on][:, on] + np.eye(len(on)) / variance
            log = (
                pull[on] @ np.linalg.solve(block, pull[on]) - np.linalg.slogdet(block * variance)[1]
            ) / 2
            log += len(on) * np.log(density / (1 - density))
        if np.log(rng.random()) < log - weight:
            now, weight = new, log
        counts += now
    return counts / steps


def supports(seed):
    rng = np.random.default_rng(seed)
    for size, link in (
        (60, 0.9),
        (60, 0.9999),
        (120, 0.97),
        (120, 0.999),
        (200, 0.95),
        (200, 0.99),
    ):
        X, effects = genotypes(400, size, link, rng), np.zeros(size)
        X[:, 1::10] = X[:, ::10]
        effects[rng.choice(size, 3, replace=False)] = 0.5
        X, y = X - X.mean(axis=0), X @ effects + rng.normal(size=400)
        model = ps.GLM(
            X,
            y,
            ps.priors.GaussBernoulli(3 / size, variance=0.25),
            ps.channels.Gaussian(1),
            intercept=True,
        )
        solution, seconds = timed(lambda model=model: ps.solve(model))
        one, other = (chain(X.T @ X, X.T @ y, 3 / size, 0.25, 2_000_000, rng) for _ in range(2))
        gap = abs(solution.marginals()[:, 1] - (one + other) / 2).max()
        print(
            f"{size} columns, link {link}: off by {gap:.3f}, estimated "
            f"{solution.probability_error:.3f}, "
            f"in {seconds:.1f} s; the chains differ by {abs(one - other).max():.3f}",
            flush=True,
        )


def sensing(seed):
    rng = np.random.default_rng(seed)
    for noise in (1e-4, 1e-3, 1e-2):
        rows = []
        for _ in range(10):
            F, prior = rng.normal(size=(50, 100)) / 10, ps.priors.GaussBernoulli(0.1)
            y = F @ prior.sample(100, rng=rng) + rng.normal(size=50) * np.sqrt(noise)
            model = ps.GLM(F, y, prior, ps.channels.Gaussian(noise))
            default, seconds = timed(lambda model=model: ps.solve(model))
            truth, row = ps.solve(model, "sample", accuracy=0.003), [seconds]
            for x in (default, ps.solve(model, "vamp")):
                gaps = x.mean - truth.mean, x.marginals() - truth.marginals()
                row += [abs(gap).max() for gap in gaps]
            rows.append(row)
        print(
            f"noise {noise}: {np.median(rows, axis=0)[0]:.2f} s at the median, {max(rows)[0]:.2f} "
            "at most; means and probabilities off by up to {:.4f} and {:.3f}; for vamp {:.4f} and "
            "{:.3f}".format(*np.max(rows, axis=0)[1:]),
            flush=True,
        )


if __name__ == "__main__":
    parts = {x.__name__: x for x in (data, linked, supports, sensing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    Regressor().fit(np.eye(30), np.arange(30))  # This loads the compiled sampler.
    parts[options.part](options.seed)
