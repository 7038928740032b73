"""The U-operator formula and its ledger."""

import math

import pytest
import sympy

import plefka_sym as ps


def test_the_first_six_derivatives():
    right_sides = [" ".join(str(ps.derive(k).formula).split(" = ")[1].split()) for k in range(1, 7)]
    assert right_sides == [
        "-<H>",
        "kappa(U^2)",
        "-kappa(U^3)",
        "kappa(U^4) - 3 kappa(V_2^2)",
        "-kappa(U^5) + 10 kappa(U^3 V_2) - 15 kappa(U V_2^2)",
        "kappa(U^6) - 15 kappa(U^4 V_2) + 45 kappa(U^2 V_2^2) - 15 kappa(V_2^3) - 10 kappa(V_3^2)",
    ]


@pytest.mark.parametrize("order", [7, 8, 9, 12, 21])
def test_high_orders_follow_faa_di_bruno(order):
    """Φ is stationary in the multipliers, so it is log Z's series in the first half of them."""
    expected = {}
    for parts in sympy.utilities.iterables.partitions(order, k=(order - 1) // 2):
        ways = math.prod(math.factorial(k) ** n * math.factorial(n) for k, n in parts.items())
        operators = tuple(sorted(k for k, n in parts.items() for _ in range(n)))
        expected[operators,] = (-1) ** len(operators) * math.factorial(order) // ways
    terms = dict(ps.derive(order).formula.terms)
    if order % 2 == 0:  # The middle operator is stationary too, which leaves only its square.
        assert terms.pop(((order // 2,) * 2,)) == -math.comb(order, order // 2) // 2
    assert terms == expected


def test_moments():
    U, V, mean = sympy.Symbol("U"), sympy.Symbol("V_2"), sympy.Function("mean")
    assert ps.derive(5).formula.in_moments().to_sympy() == sympy.expand(
        -(mean(U**5) - 10 * mean(U**3) * mean(U**2)) + 10 * mean(U**3 * V) - 15 * mean(U * V**2)
    )


def test_appendix_b():
    unit = dict.fromkeys(sympy.symbols("v_0:4"), 1)
    ledger = {
        entry.diagram.category: (
            [x.subs(unit) for x in entry.contributions.values()],
            entry.cancels,
        )
        for entry in ps.derive(4, "gaussian").ledger
    }
    assert ledger == {
        "simple cycle": ([3], False),
        "cactus": ([6, -6], True),
        "Eulerian, strongly irreducible": ([3, -6], False),
    }


def test_only_reducible_diagrams_cancel_for_ising_spins():
    for entry in ps.derive(6, "ising").ledger:
        assert entry.cancels != entry.diagram.is_strongly_irreducible
        assert sympy.expand(sum(entry.contributions.values()) - entry.total) == 0
