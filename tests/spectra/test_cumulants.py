import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import sympy
from sympy.utilities.iterables import multiset_partitions

from plefka_sym import spectra
from plefka_sym.errors import InputError


def crosses(first, second):
    return any(
        a < c < b < d or c < a < d < b
        for a, b in combinations(first, 2)
        for c, d in combinations(second, 2)
    )


def test_moments_are_sums_over_non_crossing_partitions():
    c = sympy.symbols("c1:8")
    direct = [
        sum(
            math.prod(c[len(block) - 1] for block in blocks)
            for blocks in multiset_partitions(n)
            if not any(crosses(*pair) for pair in combinations(blocks, 2))
        )
        for n in range(1, 8)
    ]
    assert spectra.moments_from_cumulants(c) == direct
    assert spectra.free_cumulants(direct) == list(c)


def test_normal_law_counts_connected_chord_diagrams():
    moments = [0 if k % 2 else math.prod(range(1, k, 2)) for k in range(1, 19)]
    oeis_a000699 = [1, 1, 4, 27, 248, 2830, 38232, 593859, 10401712]
    assert spectra.free_cumulants(moments)[1::2] == oeis_a000699


def test_rectangular_cumulants_in_symbols():
    m1, m2, m3, a = sympy.symbols("m1 m2 m3 alpha")
    third = m3 - 3 * (1 + 1 / a) * m1 * m2 + (2 + 3 / a + 2 / a**2) * m1**3
    expected = [m1, m2 - (1 + 1 / a) * m1**2, third]
    assert spectra.rectangular_cumulants([m1, m2, m3], a) == [e.expand() for e in expected]


def test_round_trips_are_exact_to_order_30():
    pairs = np.random.default_rng(0).integers(1, 20, (30, 2)).tolist()
    series, alpha = [Fraction(*pair) for pair in pairs], Fraction(2, 7)
    assert spectra.moments_from_cumulants(spectra.free_cumulants(series)) == series
    cumulants = spectra.rectangular_cumulants(series, alpha)
    assert spectra.moments_from_rectangular_cumulants(cumulants, alpha) == series


def test_the_result_has_the_kind_of_the_input():
    assert [type(c) for c in spectra.free_cumulants([0.5, 1])] == [float, float]
    assert spectra.free_cumulants(np.array([2**40, 0])) == [2**40, -(2**80)]
    assert spectra.free_cumulants([sympy.sqrt(2), 3]) == [sympy.sqrt(2), 1]
    assert spectra.free_cumulants([sympy.Integer(1)]) == [1]
    assert spectra.free_cumulants([]) == []


@pytest.mark.parametrize("moments", [[1, math.nan], ["1"], "12", 3, [1j], np.eye(2), [1e200, 1]])
def test_bad_moments_are_refused(moments):
    with pytest.raises(InputError, match="moments"):
        spectra.free_cumulants(moments)
