"""The scatter of critical_beta, as estimated from one matrix, over its large-N value."""

import numpy as np

import plefka_sym as ps
from plefka_sym import theory

SEEDS = range(100)


def sk(size, seed, mean=0):
    J = ps.sherrington_kirkpatrick(size, rng=seed).J + mean / size
    return theory.spherical(J).critical_beta * max(mean, 1)


def iid(size, seed):
    F = np.random.default_rng(seed).normal(size=(size // 2, size)) / size**0.5
    return theory.bipartite_spherical(F).critical_beta * 0.5**0.25


CASES = {
    "SK, N = 100": lambda seed: sk(100, seed),
    "SK, N = 400": lambda seed: sk(400, seed),
    "SK + 1.3/N, N = 400": lambda seed: sk(400, seed, 1.3),
    "SK + 3/N, N = 400": lambda seed: sk(400, seed, 3),
    "i.i.d., 200 x 400": lambda seed: iid(400, seed),
}

if __name__ == "__main__":
    print("| Matrix | Mean | Standard deviation |\n| --- | --- | --- |")
    for name, ratio in CASES.items():
        found = [ratio(seed) for seed in SEEDS]
        print(f"| {name} | {np.mean(found):.3f} | {np.std(found):.3f} |")
