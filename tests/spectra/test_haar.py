import math
from fractions import Fraction
from itertools import permutations, product

import numpy as np
import pytest
import sympy
from scipy.stats import ortho_group, unitary_group

from plefka_sym.diagrams import Diagram, enumerate_diagrams
from plefka_sym.errors import InputError
from plefka_sym.spectra.circuits import scaling
from plefka_sym.spectra.haar import haar_average, haar_formula, haar_variance

N, alpha, c2, c3 = sympy.symbols("N alpha c_2 c_3")
KINDS = {"orthogonal": "symmetric", "unitary": "directed", "rectangular": "bipartite"}


def cycle(length):
    return [(i, (i + 1) % length) for i in range(length)]


def direct_sum(diagram, matrices):
    sizes = matrices.shape[1:]
    groups = [[v for v in range(diagram.vertices) if diagram.sides[v] == s] for s in (0, 1)]
    total = np.zeros(len(matrices), matrices.dtype)
    for rows, columns in product(*map(permutations, map(range, sizes), map(len, groups))):
        index = dict(zip(groups[0] + groups[1], rows + columns, strict=True))
        total += math.prod(matrices[:, index[i], index[j]] for i, j in diagram.edges)
    return total / sizes[1]


@pytest.mark.parametrize("group", KINDS)
def test_means_and_variances_match_sampling(group):
    rng, count = np.random.default_rng(0), 20_000
    if group == "rectangular":
        eigenvalues, rows = [4, 1, 0], 2
        left, right = (ortho_group.rvs(n, count, random_state=rng) for n in (2, 3))
        matrices = (left * [2, 1]) @ right[:, :2]
    else:
        eigenvalues, rows = [-1, 0, 1, 3], None
        haar = (ortho_group if group == "orthogonal" else unitary_group).rvs(4, count, rng)
        matrices = (haar * eigenvalues) @ haar.conj().mT
    diagrams = [d for k in range(1, 5) for d in enumerate_diagrams(k, kind=KINDS[group])]
    for diagram in diagrams + enumerate_diagrams(6, "eulerian", kind=KINDS[group]):
        values = direct_sum(diagram, matrices)
        checks = [(values, mean := float(haar_average(diagram, eigenvalues, rows=rows)))]
        if diagram.order <= 4:
            checks.append((abs(values - mean) ** 2, haar_variance(diagram, eigenvalues, rows=rows)))
        for samples, exact in checks:
            assert abs(samples.mean() - float(exact)) <= 4.5 * samples.std() / count**0.5 + 1e-12


def test_order_twelve_on_two_eigenvalues():
    # J_01 = sin 2θ, with θ uniform
    assert haar_average([(0, 1)] * 12, [1, -1]) == Fraction(math.comb(12, 6), 2**12)


def test_short_cycles():
    for length, group, expected in [
        (2, "orthogonal", c2 * N / (N + 2)),
        (2, "unitary", c2 * N / (N + 1)),
        (3, "unitary", c3 * N**2 / ((N + 1) * (N + 2))),
    ]:
        assert haar_formula(cycle(length), group, variables="cumulants").expression == expected
    formula = haar_formula(cycle(2), variables="cumulants")
    assert [formula.coefficient(k) for k in range(4)] == [c2, -2 * c2, 4 * c2, -8 * c2]


@pytest.mark.parametrize("kind", KINDS.values())
def test_formulas_agree_with_numbers_and_with_the_circuit_count(kind):
    eigenvalues, rows = [0, 1, 2, 7], 3 if kind == "bipartite" else None
    numbers = {f"m_{k}": Fraction(sum(e**k for e in eigenvalues), 4) for k in range(1, 7)}
    numbers = {sympy.Symbol(name): value for name, value in numbers.items()}
    numbers |= {N: sympy.Integer(4), alpha: sympy.Rational(3, 4)}
    letter, step = ("Gamma", 2) if rows else ("c", 1)
    for diagram in (d for k in range(2, 7) for d in enumerate_diagrams(k, "eulerian", kind=kind)):
        if diagram.vertices <= 4:
            exact = haar_average(diagram, eigenvalues, rows=rows)
            assert haar_formula(diagram).expression.xreplace(numbers) == exact
        formula, (power, leading, _) = (
            haar_formula(diagram, variables="cumulants"),
            scaling(diagram),
        )
        expected = sum(
            count * math.prod(sympy.Symbol(f"{letter}_{n // step}") for n in lengths)
            for lengths, count in leading.items()
        )
        if rows:
            expected *= alpha ** (diagram.sides.count(0) - diagram.order // 2)
        assert formula.power == power
        assert formula.coefficient(-power) == expected.expand()


def test_the_eight_cycle_tends_to_its_cumulant():
    assert haar_formula(cycle(8), variables="cumulants").limit == sympy.Symbol("c_8")


def test_variances_vanish_at_the_predicted_rate():
    for diagram in (d for k in range(1, 5) for d in enumerate_diagrams(k, "strongly_irreducible")):
        variance = haar_formula(diagram, statistic="variance")
        assert variance.limit == 0
        if not diagram.is_eulerian:
            assert variance.power == 2 * scaling(diagram).rms_power
            assert haar_formula(diagram).power is None


def test_floats_lose_nothing_to_cancellation():
    eigenvalues = np.arange(500) % 7
    exact = haar_average(cycle(8), eigenvalues)
    assert haar_average(cycle(8), eigenvalues + 1e6) == float(exact)


def test_more_vertices_than_indices_gives_zero():
    assert haar_average(cycle(5), [1, 2, 4]) == haar_variance(cycle(4), [1, 2, 4]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: haar_average(cycle(3), []), "empty"),
        (lambda: haar_average(cycle(3), np.eye(3)), "flat"),
        (lambda: haar_average(cycle(3), [N, 1, 2]), "haar_formula"),
        (lambda: haar_average(cycle(3), [1, 2], "symplectic"), "unitary"),
        (lambda: haar_average(Diagram(cycle(3)), [1, 2], "unitary"), "directed"),
        (lambda: haar_average([(0, 1)] * 2, [1, 2], "rectangular"), "rows"),
        (lambda: haar_average([(0, 1)] * 2, [1, 2], rows=1), "at most 1"),
        (lambda: haar_average(cycle(13), [1, 2]), "12 edges"),
        (lambda: haar_variance(cycle(6), [1, 2]), "5 edges"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
