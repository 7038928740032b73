"""Time cumulants, transforms, the circuit count and exact Haar averages, in CPU seconds."""

import time
from fractions import Fraction

import numpy as np
import sympy

from plefka_sym import spectra
from plefka_sym.diagrams import enumerate_diagrams
from plefka_sym.spectra.circuits import scaling
from plefka_sym.spectra.haar import haar_average, haar_formula


def cycle(length):
    return [(i, (i + 1) % length) for i in range(length)]


def main():
    rationals = [Fraction(1, k + 1) for k in range(1, 31)]
    eigenvalues = np.random.default_rng(0).normal(size=2000)
    points, empirical = np.linspace(-3, 3, 1000), spectra.Empirical(eigenvalues)
    irreducible = [d for k in range(1, 11) for d in enumerate_diagrams(k, "strongly_irreducible")]
    eulerian, fourth = enumerate_diagrams(8, "eulerian"), enumerate_diagrams(4)
    jobs = {
        "30 cumulants of rationals": lambda: spectra.free_cumulants(rationals),
        "30 rectangular cumulants": lambda: spectra.rectangular_cumulants(rationals, rationals[1]),
        "20 cumulants of symbols": lambda: spectra.free_cumulants(sympy.symbols("m1:21")),
        "R of 2000 eigenvalues at 1000 points": lambda: empirical.R(points),
        "edges and quadrature of SK + Hopfield": lambda: (
            spectra.Semicircle() + spectra.Hopfield(0.3)
        ).quadrature(),
        "quantiles of a Density + SK of variance 0.001": lambda: (
            spectra.Density(lambda x: 1 + x * x, -1, 1) + spectra.Semicircle(1e-3)
        ).eigenvalues(100),
        "quantiles of 2000 eigenvalues + SK of variance 0.01": lambda: (
            spectra.Empirical(np.tanh(eigenvalues)) + spectra.Semicircle(0.01)
        ).eigenvalues(100),
        "making and checking an RTransform": lambda: spectra.RTransform(lambda x: 1 / (1 - x)),
        f"scaling of {len(irreducible)} diagrams to order 10": lambda: [*map(scaling, irreducible)],
        "scaling of the 12-fold edge": lambda: scaling([(0, 1)] * 12),
        "mean of the 8-cycle, N = 2000": lambda: haar_average(cycle(8), eigenvalues),
        "mean of the 12-cycle, N = 2000": lambda: haar_average(cycle(12), eigenvalues),
        "formula of the 8-cycle": lambda: haar_formula(cycle(8)),
        "formula of the 12-cycle": lambda: haar_formula(cycle(12)),
        f"formulas of all {len(eulerian)} Eulerian diagrams of order 8": lambda: [
            *map(haar_formula, eulerian)
        ],
        f"variance formulas of all {len(fourth)} diagrams of order 4": lambda: [
            haar_formula(d, statistic="variance") for d in fourth
        ],
    }
    for name, job in jobs.items():
        start = time.process_time()
        job()
        print(f"| {name} | {time.process_time() - start:.3f} |", flush=True)


if __name__ == "__main__":
    main()
