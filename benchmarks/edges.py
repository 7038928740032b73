"""The scatter of critical_beta, as estimated from one matrix."""

import numpy as np

import plefka_sym as ps
from plefka_sym import theory

SEEDS = range(1000, 1100)


def ends(result):
    return np.array([result.critical_beta, *result.critical_interval])


def sk(size, seed, mean=0):
    J = ps.sherrington_kirkpatrick(size, rng=seed).J + mean / size
    return ends(theory.spherical(J))


def hidden(size, seed, strength):
    u = np.random.default_rng([1, seed]).choice([-1, 1], size)
    J = ps.sherrington_kirkpatrick(size, rng=seed).J + strength * np.outer(u, u) / size
    return ends(theory.spherical(J))


def iid(size, seed):
    F = np.random.default_rng(seed).normal(size=(size // 2, size)) / size**0.5
    return ends(theory.bipartite_spherical(F))


def power(size, seed, exponent):
    """Independent eigenvalues of density (1 − λ)^exponent on [0, 1]."""
    return ends(theory.spherical(np.random.default_rng(seed).beta(1, exponent + 1, size)))


def lattice(side, dimension):
    """Open boundaries for an odd side, and periodic ones for an even side."""
    k = np.arange(1, side + 1)
    chain = 2 * np.cos(np.pi * k / (side + 1) if side % 2 else 2 * np.pi * k / side)
    return ends(theory.spherical(sum(np.ix_(*[chain] * dimension)).ravel()))


def regular(size, seed):
    """A random graph of degree 4, with random signs."""
    rng, J = np.random.default_rng(seed), np.zeros((size, size))
    for _ in range(2):
        order = rng.permutation(size)
        J[order, np.roll(order, 1)] += rng.choice([-1, 1], size)
    return ends(theory.spherical(J + J.T))


CASES = {
    "SK, N = 100": (1, lambda seed: sk(100, seed)),
    "SK, N = 400": (1, lambda seed: sk(400, seed)),
    "SK + 1.15/N, N = 400": (1 / 1.15, lambda seed: sk(400, seed, 1.15)),
    "SK + 1.3/N, N = 400": (1 / 1.3, lambda seed: sk(400, seed, 1.3)),
    "SK + 1.6/N, N = 400": (1 / 1.6, lambda seed: sk(400, seed, 1.6)),
    "SK + 3/N, N = 400": (1 / 3, lambda seed: sk(400, seed, 3)),
    "SK + 1.3uuᵀ/N, u = ±1, N = 400": (1 / 1.3, lambda seed: hidden(400, seed, 1.3)),
    "i.i.d., 200 × 400": (0.5**-0.25, lambda seed: iid(400, seed)),
    "Graph of degree 4 with random signs, N = 400": (3**0.5 / 2, lambda seed: regular(400, seed)),
    "1000 draws from the density (1 − λ)³": (4 / 3, lambda seed: power(1000, seed, 3)),
    "1000 draws from a uniform law": (np.inf, lambda seed: power(1000, seed, 0)),
    "Chains and rings, N = 100 to 199": (np.inf, lambda seed: lattice(100 + seed % 100, 1)),
    "Square lattices, sides 10 to 59": (np.inf, lambda seed: lattice(10 + seed % 50, 2)),
    "Cubic lattices, sides 6 to 25": (0.252731, lambda seed: lattice(6 + seed % 20, 3)),
}

if __name__ == "__main__":
    print("| Matrix | True β_c | Estimate: quartiles | Interval: median ends | Covered |")
    print("| --- | --- | --- | --- | --- |")
    for name, (truth, case) in CASES.items():
        found, low, high = np.transpose([case(seed) for seed in SEEDS])
        quartiles = np.quantile(found, [0.25, 0.5, 0.75], method="nearest")
        row = (
            f"| {name} | {truth:.3f} | {', '.join(f'{x:.2f}' for x in quartiles)} "
            f"| {np.median(low):.2f} to {np.median(high):.2f} "
            f"| {np.mean((low <= truth) & (truth <= high)):.0%} |"
        )
        print(row.replace("inf", "∞"), flush=True)
