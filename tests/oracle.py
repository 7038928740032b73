"""Independent truth: the exact Legendre transform of a few discrete sites, by enumeration.

Nothing here knows about diagrams. Power series in β have rational coefficients, and the multipliers
that hold the moments fixed are solved for one order at a time.
"""

import functools
import itertools
import math
import random
from fractions import Fraction

import flint
import numpy as np
import sympy


def rational(x):
    x = Fraction(x)
    return flint.fmpq(x.numerator, x.denominator)


def legendre_series(laws, couplings, fixed, order):
    """Return Φ_1 … Φ_order.

    ``laws[i]`` maps each value of site i to its probability at β = 0, ``couplings`` maps pairs
    i ≤ j to the coefficient of x_i x_j, and the first ``fixed[i]`` moments of site i stay fixed.
    """
    states = list(itertools.product(*laws))
    chance = [rational(math.prod(law[x] for law, x in zip(laws, s, strict=True))) for s in states]
    energy = [rational(sum(J * s[i] * s[j] for (i, j), J in couplings.items())) for s in states]
    statistics = []
    for i, law in enumerate(laws):
        for power in range(1, fixed[i] + 1):
            mean = sum(p * x**power for x, p in law.items())
            statistics.append([rational(s[i] ** power - mean) for s in states])
    return constrained_series(chance, energy, statistics, order)


def tensor_series(laws, energy, statistics, order):
    """Return Φ_1 … Φ_order for sites whose values are anything.

    ``energy`` takes all the sites' values, and ``statistics`` lists what is fixed of one value.
    """
    states = list(itertools.product(*laws))
    chance = [rational(math.prod(law[x] for law, x in zip(laws, s, strict=True))) for s in states]
    rows = []
    for i, law in enumerate(laws):
        for n in range(len(statistics(next(iter(law))))):
            mean = sum(p * statistics(x)[n] for x, p in law.items())
            rows.append([rational(statistics(s[i])[n] - mean) for s in states])
    return constrained_series(chance, [rational(energy(s)) for s in states], rows, order)


def cumulant_tensors(law, order):
    """Return the cumulant tensors of a law on vectors, from its moments."""
    values, p = np.array(list(law), float), np.array(list(law.values()), float)

    @functools.cache
    def moment(legs):
        return p @ values[:, legs].prod(axis=1)

    @functools.cache
    def cumulant(legs):
        first, rest = legs[:1], legs[1:]
        lower = (
            cumulant(first + tuple(rest[n] for n in some))
            * moment(tuple(x for n, x in enumerate(rest) if n not in some))
            for size in range(len(rest))
            for some in itertools.combinations(range(len(rest)), size)
        )
        return moment(legs) - sum(lower)

    d = values.shape[1]
    return [
        np.reshape([cumulant(tuple(sorted(x))) for x in np.ndindex(*[d] * n)], [d] * n)
        for n in range(1, order + 1)
    ]


def constrained_series(chance, energy, statistics, order):
    """Expand log Z in β, with multipliers that keep the mean of each statistic at zero."""
    flint.ctx.cap = order + 1
    T = flint.fmpq_mat(statistics)
    weighted = flint.fmpq_mat([[t * p for t, p in zip(x, chance, strict=True)] for x in statistics])
    covariance = weighted * T.transpose()
    exponents = [[0, e] + [0] * (order - 1) for e in energy]

    def weights(terms):
        return [flint.fmpq_series(x[:terms], prec=terms).exp() for x in exponents]

    for k in range(1, order + 1) if statistics else ():
        drift = weighted * flint.fmpq_mat([[w[k]] for w in weights(k + 1)])
        shift = T.transpose() * covariance.solve(drift)
        for n, row in enumerate(exponents):
            row[k] -= shift[n, 0]
    log_z = sum(w * p for w, p in zip(weights(order + 1), chance, strict=True)).log()
    return [Fraction(int(log_z[k].p), int(log_z[k].q)) for k in range(1, order + 1)]


def cumulants(law, order):
    """Return κ_1 … κ_order of a discrete law."""
    moments = [sum(p * Fraction(x) ** n for x, p in law.items()) for n in range(order + 1)]
    result = []
    for n in range(1, order + 1):
        lower = (math.comb(n - 1, j - 1) * result[j - 1] * moments[n - j] for j in range(1, n))
        result.append(moments[n] - sum(lower))
    return result


def gaussian_like(mean, variance, order):
    """Return signed weights on a grid whose moments are a Gaussian's, up to ``order``."""
    grid = range(-(order // 2), order - order // 2 + 1)
    moments = [Fraction(1), Fraction(mean)]
    for n in range(2, order + 1):
        moments.append(mean * moments[-1] + (n - 1) * variance * moments[-2])
    powers = flint.fmpq_mat([[x**n for x in grid] for n in range(order + 1)])
    solved = powers.solve(flint.fmpq_mat([[rational(x)] for x in moments]))
    return {x: Fraction(int(w.p), int(w.q)) for x, w in zip(grid, solved.entries(), strict=True)}


def random_law(values, rng):
    weights = [rng.randint(1, 6) for _ in values]
    return {Fraction(x): Fraction(w, sum(weights)) for x, w in zip(values, weights, strict=True)}


def random_couplings(pairs, seed):
    rng = random.Random(seed)
    return {pair: Fraction(rng.choice([-3, -2, -1, 1, 2, 3, 5]), 2) for pair in pairs}


def site_symbols(laws, order):
    """Map ``m_0``, ``v_0``, ``kappa3_0``, … to the cumulants of these laws."""
    names = ["m", "v", *(f"kappa{n}" for n in range(3, order + 1))]
    return {
        sympy.Symbol(f"{name}_{i}"): sympy.Rational(value)
        for i, law in enumerate(laws)
        for name, value in zip(names, cumulants(law, len(names)), strict=True)
    }


def summed_series(phi, laws, couplings, rows=None):
    """Return Φ_1, Φ_2, … from an expansion's public weights, by summing over distinct indices."""
    table = [cumulants(law, max(phi.order, 4)) for law in laws]
    sides = [int(rows is not None and i >= rows) for i in range(len(laws))]

    @functools.cache
    def value(name, site):
        _, v, k3, k4, *_ = kappa = [rational(x) for x in table[site]]
        special = {"m": kappa[0], "v": v, "D": k4 + 2 * v**2 - k3**2 / v}
        name = getattr(name, "letter", name)
        return special[name] if name in special else kappa[int(name[5:]) - 1]

    def evaluate(product, sites):
        def monomial(powers):
            return math.prod(value(name, sites[u]) ** n for (u, name), n in powers)

        sums = (
            sum(c * monomial(zip(f.variables, row, strict=True)) for row, c in f.terms) ** power
            for f, power in product.sums
        )
        return rational(product.coefficient) * monomial(product.powers) * math.prod(sums)

    result = [0] * phi.order
    for term in phi:
        diagram, product, seen = term.diagram, term.product, set()
        for sites in itertools.permutations(range(len(laws)), diagram.vertices):
            pairs = tuple(sorted(tuple(sorted((sites[i], sites[j]))) for i, j in diagram.edges))
            if pairs not in seen and tuple(sides[s] for s in sites) == diagram.sides:
                seen.add(pairs)
                if factor := math.prod(couplings.get(pair, 0) for pair in pairs):
                    result[diagram.order - 1] += rational(factor) * evaluate(product, sites)
    return [Fraction(str(x)) for x in result]
