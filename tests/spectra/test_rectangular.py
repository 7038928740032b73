import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from plefka_sym.errors import InputError
from plefka_sym.spectra import (
    IID,
    Empirical,
    MarchenkoPastur,
    RectangularLaw,
    RowOrthogonal,
    Semicircle,
    SingularValues,
    Uniform,
    rectangular_cumulants,
)

HALF = Fraction(1, 2)
LAWS = [
    IID(HALF),
    IID(2),
    RowOrthogonal(Fraction(4, 5)),
    RowOrthogonal(1),
    SingularValues([HALF, 1], alpha=Fraction(3, 2)),
    SingularValues([HALF, 1, 1], shape=(4, 10)),
    RectangularLaw(Uniform(0, 2), 1),
]


def variational_h(law, t):
    """½ inf [p + αq − (α−1) log q − ⟨log(pq − tλ)⟩] − (1+α)/2, with q eliminated at fixed pq."""
    (nodes, weights), alpha = law.gram.quadrature(), float(law.alpha)

    def bound(log_gap):
        pq = t * law.gram.edges[1] + math.exp(log_gap)
        q = (alpha - 1 + math.sqrt((alpha - 1) ** 2 + 4 * alpha * pq)) / (2 * alpha)
        return pq / q + alpha * q - (alpha - 1) * math.log(q) - weights @ np.log(pq - t * nodes)

    return (minimize_scalar(bound, bounds=(-30, 5), method="bounded").fun - 1 - alpha) / 2


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_h_is_the_spherical_free_entropy_in_both_phases(law):
    t = np.array([0.1, 1.0, 4.0, 30.0])
    assert_allclose(law.H(t), [variational_h(law, point) for point in t], atol=1e-8)
    assert_allclose(law.C(t), t * (law.H(t + 1e-5) - law.H(t - 1e-5)) / 1e-5, rtol=1e-6)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_series_at_small_t_of_either_sign(law):
    assert law.cumulants(6) == rectangular_cumulants(law.gram.moments(6), law.alpha)
    t = np.array([-0.03, -1e-12, 0, 0.03])
    terms = [(k, float(gamma) * t**k) for k, gamma in enumerate(law.cumulants(16), 1)]
    assert_allclose(law.C(t), sum(term for _, term in terms), rtol=1e-12)
    assert_allclose(law.H(t), sum(term / (2 * k) for k, term in terms), rtol=1e-12)


@pytest.mark.parametrize("alpha", [0.25, 0.5, 0.8, 1])
def test_the_negative_branch_runs_to_its_fold(alpha):
    closed, general = RowOrthogonal(alpha), SingularValues([1], alpha=alpha)
    assert general.lowest_t == pytest.approx(closed.lowest_t)
    t = closed.lowest_t * np.array([0.5, 0.9, 0.999])
    assert_allclose(general.H(t), closed.H(t))
    for law in (closed, general):
        with pytest.raises(InputError, match="branch"):
            law.C(1.01 * closed.lowest_t)


def test_closed_forms():
    t, alpha = sympy.symbols("t alpha", positive=True)
    assert IID(alpha).H(t) == alpha * t / 2
    assert sympy.simplify(IID(alpha).critical_t) == 1 / sympy.sqrt(alpha)
    assert IID(0.5).H(-40.0) == -10
    law = RowOrthogonal(alpha)
    assert law.critical_t == sympy.oo
    series = sum(gamma * t**k / (2 * k) for k, gamma in enumerate(law.cumulants(3), 1))
    assert law.H(t).series(t, 0, 4).removeO().expand() == series


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_samples_follow_the_law(law):
    matrix = law.sample(200, rng=1)
    assert matrix.shape == (200 * law.alpha, 200)
    moments = np.array(law.gram.moments(3), dtype=float)
    assert_allclose(Empirical(matrix.T @ matrix).moments(3), moments, rtol=0.06)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: IID(0), "positive"),
        (lambda: IID(0.01).sample(3), "no rows"),
        (lambda: RowOrthogonal(2), "alpha ≤ 1"),
        (lambda: SingularValues([1]), "either"),
        (lambda: SingularValues([1], 0.5), "alpha="),
        (lambda: SingularValues([-1], alpha=1), "singular value"),
        (lambda: SingularValues([1, 2, 3], (2, 5)), "fewer than 3"),
        (lambda: SingularValues([1, 2, 3], alpha=1).H(sympy.Symbol("t")), "no closed form"),
        (lambda: RectangularLaw(Semicircle(), 1), "negative"),
        (lambda: RectangularLaw(MarchenkoPastur(1), 0.5), "zeros"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
