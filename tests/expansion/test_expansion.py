"""The Expansion as an object: its terms, selections and SymPy forms."""

import itertools
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import oracle
import pytest
import sympy

import plefka_sym as ps

beta = sympy.Symbol("beta")


def test_terms_are_a_lazy_sequence():
    terms = ps.expand(6, "ising").terms(6)
    listed = [term.diagram for term in terms]
    assert [terms[n].diagram for n in range(-14, 14)] == listed * 2
    assert [term.diagram for term in terms[2:9:3]] == listed[2:9:3]
    with pytest.raises(IndexError):
        terms[14]


def test_public_weights_hold_only_public_symbols():
    for options, stems in [
        ({}, {"m", "v", "kappa"}),
        ({"spins": "ising"}, {"m"}),
        ({"spins": [-1, 0, 1]}, {"m", "v"}),
    ]:
        symbols = set().union(*(term.weight.free_symbols for term in ps.expand(6, **options)))
        assert {x.name.rstrip("0123456789_") for x in symbols} == stems
        assert all(x == sympy.Symbol(x.name) for x in symbols)


def test_select_by_class_or_predicate():
    phi = ps.expand(7, fix="mean")
    for name in ("eulerian", "strongly_irreducible", "cactus", "simple_cycle"):
        assert phi.select(name) == phi.select(lambda d, name=name: name in d.classes)
    assert phi.select("simple_cycle").counts == [0, 1, 1, 1, 1, 1, 1]
    assert phi.select("cactus") != phi.select("simple_cycle")


def test_order_zero_is_the_entropy():
    phi = ps.expand(0, "ising")
    assert phi.counts == []
    assert phi.to_sympy(sites=1).subs("m_0", 0) == sympy.log(2)


@pytest.mark.parametrize("values", [[-1, 1], [0, 1], [-1, 0, 2]])
def test_phi_0_is_the_entropy_of_the_law(values):
    law = oracle.random_law(values, random.Random(0))
    value = ps.expand(0, values).to_sympy(sites=1).xreplace(oracle.site_symbols([law], 2))
    assert float(value) == pytest.approx(float(-sum(p * sympy.log(p) for p in law.values())))


def test_the_explicit_polynomial_is_the_exact_series():
    rng = random.Random(1)
    laws = [oracle.random_law([-1, 0, 1, 3], rng) for _ in range(3)]
    couplings = oracle.random_couplings(itertools.combinations(range(3), 2), 1)
    numbers = {sympy.Symbol(f"J_{i}_{j}"): sympy.Rational(x) for (i, j), x in couplings.items()}
    series = ps.expand(6).to_sympy(3).xreplace(numbers | oracle.site_symbols(laws, 6))
    exact = oracle.legendre_series(laws, couplings, [2] * 3, 6)
    assert [series.coeff(beta, k) for k in range(1, 7)] == exact


@pytest.mark.parametrize(("columns", "sites"), [(None, 3), ("gaussian", (2, 2))])
def test_the_sums_write_out_to_the_explicit_polynomial(columns, sites):
    phi = ps.expand(4, "ising", columns)
    rows, size = sites if columns else (0, sites)
    written = phi.to_sympy().subs({"N": size, "M": rows}).doit()

    def plain(x):
        name, indices = x.base.name, [int(n) for n in x.indices]
        if not name.endswith("_row"):
            indices[-1] += rows
        return sympy.Symbol("_".join(map(str, [name.removesuffix("_row"), *indices])))

    renamed = written.xreplace({x: plain(x) for x in written.atoms(sympy.Indexed)})
    assert sympy.expand(renamed - phi.to_sympy(sites)) == 0


def test_sums_support_subs_and_diff():
    second = ps.expand(3, "ising").to_sympy().diff(beta, 2).subs(beta, 0).subs("N", 2).doit()
    m, J = sympy.IndexedBase("m"), sympy.IndexedBase("J")
    assert sympy.expand(second - J[0, 1] ** 2 * (1 - m[0] ** 2) * (1 - m[1] ** 2)) == 0


def test_one_entry_or_a_whole_array_can_be_substituted_or_varied():
    phi, m, J = (
        ps.expand(3, "ising").to_sympy(entropy=False),
        sympy.IndexedBase("m"),
        sympy.IndexedBase("J"),
    )
    whole = phi.subs("N", 3).doit()
    assert sympy.expand(phi.diff(J[0, 1]).subs("N", 3).doit() - whole.diff(J[0, 1])) == 0
    assert (
        sympy.expand(
            phi.subs({m[0]: 0, J[1, 0]: 2, "N": 3}).doit() - whole.subs({m[0]: 0, J[0, 1]: 2})
        )
        == 0
    )
    assert phi.subs(m, 0).subs(J, sympy.Matrix([[0, 2], [2, 0]])).subs("N", 2).doit() == 2 * beta**2
    with pytest.raises(ps.InputError, match="terms"):
        phi.subs("N", 10**4).doit()


def test_a_huge_polynomial_is_refused():
    with pytest.raises(ps.InputError, match="limit"):
        ps.expand(6).to_sympy(sites=100)


def test_an_executor_changes_nothing_and_expansions_pickle():
    with ThreadPoolExecutor(3) as pool:
        phi = ps.expand(7, executor=pool)
    assert pickle.loads(pickle.dumps(phi)) == ps.expand(7)


@pytest.mark.parametrize("spins", ["ising", "generic", [-1, 0, 1]])
def test_sympy_products_are_as_sympy_would_build_them(spins):
    sums = ps.expand(7, spins).to_sympy().atoms(ps.DistinctSum)
    products = [x.args[0] for x in sums if x.args[0].is_Mul]
    assert len(products) > 30
    assert products == [sympy.Mul(*reversed(x.args)) for x in products]
