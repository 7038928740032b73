"""Exported modules: against the evaluator, an exact free entropy, and automatic differentiation."""

import ast
import inspect
import itertools
import math
import types

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import plefka_sym as ps

THEORIES = [
    (6, {"spins": "ising"}),
    (0, {"spins": "ising"}),
    (4, {"spins": "0,1"}),
    (5, {"spins": "-1,0,1"}),
    (4, {"spins": "-1,0,1", "fix": "mean"}),
    (6, {}),
    (4, {"fix": "mean"}),
    (4, {"spins": "gaussian"}),
    (6, {"spins": "0,1", "columns": "ising"}),
    (4, {"spins": "generic", "columns": "0,1"}),
    (5, {"spins": "potts"}),
    (4, {"spins": "potts", "isotropic": True}),
]
VALUES = {"ising": [-1, 1], "0,1": [0, 1], "-1,0,1": [-1, 0, 1]}


def exported(phi, library="numpy"):
    module = types.ModuleType("exported")
    exec(phi.tap_equations().to_python(library), vars(module))
    return module


def cumulants(spins, size, rng):
    values = np.array(VALUES.get(spins, [-1, 0, 0.5, 2]), float)
    p = rng.dirichlet(np.full(len(values), 3), size)
    moments, rows = [p @ values**n for n in range(11)], []
    for n in range(1, 11):
        rows.append(
            moments[n]
            - sum(math.comb(n - 1, k) * rows[k] * moments[n - 1 - k] for k in range(n - 1))
        )
    return np.array(rows)


def problem(theory, rng):
    """Return J, the evaluator's table, and the module's rows."""
    spins = theory.get("spins")
    if spins == "potts":
        J = rng.normal(size=(5, 5, 3, 3)) * np.tri(5, k=-1)[..., None, None]
        J, p = J + J.transpose(1, 0, 3, 2), rng.dirichlet([3, 3, 3], 5)
        return J[..., 0, 0] if "isotropic" in theory else J, [p], [p]
    if "columns" in theory:
        tables = cumulants(spins, 4, rng), cumulants(theory["columns"], 6, rng)
        return rng.normal(size=(4, 6)), tables, np.hstack(tables)
    J, table = np.triu(rng.normal(size=(7, 7)), "fix" in theory), cumulants(spins, 7, rng)
    return J + J.T, table, table


def called(function, J, rows):
    return function(J, rows[0], 0.6, *rows[1 : len(inspect.signature(function).parameters) - 2])


@pytest.mark.parametrize(("order", "theory"), THEORIES)
def test_a_module_equals_the_evaluator(order, theory):
    phi, rng = ps.expand(order, **theory), np.random.default_rng(0)
    module, (J, table, rows) = exported(phi), problem(theory, rng)
    value = phi.coefficients(J, table) @ 0.6 ** np.arange(1, order + 1)
    assert called(module.interaction, J, rows) == pytest.approx(value, rel=1e-10)
    gradient = phi.on(J).gradient(table, 0.6)
    if "columns" in theory:
        count = max(map(len, gradient))
        gradient = np.hstack([np.pad(x, ((0, count - len(x)), (0, 0))) for x in gradient])
    functions = [getattr(module, x) for x in ("field", "variance_field") if hasattr(module, x)]
    assert np.array([called(f, J, rows) for f in functions]) == pytest.approx(gradient, rel=1e-9)
    batch = np.stack([rows, problem(theory, rng)[2]], axis=1)
    for f in (module.interaction, *functions):
        alone = np.array([called(f, J, batch[:, n]) for n in range(2)])
        assert called(f, J, batch) == pytest.approx(alone)


def triangles(J):
    """Yield each triangle of J, with its diagonal."""
    lower = np.tri(len(J)).reshape(len(J), len(J), *[1] * (J.ndim - 2))
    yield from (J * lower, J * lower.swapaxes(0, 1))


@pytest.mark.parametrize(("order", "theory"), [THEORIES[n] for n in (2, 7, 10, 11)])
@pytest.mark.parametrize("is_first_alone", [False, True])
def test_one_triangle_is_mirrored(order, theory, is_first_alone):
    module = exported(ps.expand(min(order, 3), **theory))
    J, _, rows = problem(theory, np.random.default_rng(0))
    if is_first_alone:
        J[0] = J[:, 0] = 0
    for f, half in itertools.product((module.interaction, module.field), triangles(J)):
        assert called(f, half, rows) == pytest.approx(called(f, J, rows))


def test_a_module_approaches_the_exact_free_entropy():
    rng = np.random.default_rng(0)
    J, h = np.triu(rng.normal(size=(6, 6)), 1), rng.normal(size=6) / 2
    x, module = np.array([*itertools.product([-1, 1], repeat=6)]), exported(ps.expand(5, "ising"))

    def gaps(beta):
        logs = beta * np.sum(x @ J * x, axis=1) + x @ h
        m = softmax(logs) @ x
        entropy = -sum(p @ np.log(p) for p in ((1 + m) / 2, (1 - m) / 2))
        value = logsumexp(logs) - h @ m - entropy - module.interaction(J + J.T, m, beta)
        return np.array([value, np.abs(np.arctanh(m) - h - module.field(J + J.T, m, beta)).max()])

    assert np.log2(gaps(0.02) / gaps(0.01)) == pytest.approx(6, abs=0.3)


def test_frozen_spins_and_two_values_of_a_generic_prior():
    J, table, _ = problem({"spins": "ising"}, np.random.default_rng(0))
    assert exported(ps.expand(5, "ising")).field(J, np.ones(7), 1) == pytest.approx(
        J.sum(axis=1) - J.diagonal()
    )
    values = (called(exported(ps.expand(6, x)).interaction, J, table) for x in ("generic", "ising"))
    assert next(values) == pytest.approx(next(values))


@pytest.mark.parametrize("library", ["jax", "torch"])
@pytest.mark.parametrize(("order", "theory"), [THEORIES[n] for n in (0, 5, 8, 10, 11)])
def test_other_libraries_compile_and_differentiate(library, order, theory):
    other, phi = pytest.importorskip(library), ps.expand(order, **theory)
    J, _, rows = problem(theory, np.random.default_rng(0))
    module, plain = exported(phi, library), exported(phi)
    if library == "jax":
        other.config.update("jax_enable_x64", True)
        array, compiled, grad = other.numpy.array, other.jit, other.grad
    else:
        array, grad = other.tensor, other.func.grad
        compiled = other.compile(fullgraph=True, backend="aot_eager")
    field, given = called(plain.field, J, rows), (array(J), [array(x) for x in rows])
    assert np.asarray(called(compiled(module.field), *given)) == pytest.approx(field)
    for half in () if "columns" in theory else triangles(J):
        assert np.asarray(called(compiled(module.field), array(half), given[1])) == pytest.approx(
            field
        )
    if theory.get("spins") == "ising":  # Each order is as homogeneous in J as in beta.
        in_J = grad(lambda J: module.interaction(J, given[1][0], 0.6))(given[0])
        in_beta = grad(lambda x: module.interaction(given[0], given[1][0], x))(
            array(np.float64(0.6))
        )
        assert np.sum(np.asarray(in_J) * J) == pytest.approx(0.6 * float(in_beta))
    if theory:  # Generic cumulants move with the means, which the library cannot know.
        slope = np.asarray(grad(lambda m: module.interaction(given[0], m, 0.6))(given[1][0]))
        assert np.diff(slope) == pytest.approx(np.diff(field))


def test_the_command(plefka, tmp_path):
    plefka("equations 3 --spins ising --format python -o tap.py")
    code = (tmp_path / "tap.py").read_text()
    assert code == ps.expand(3, "ising").tap_equations().to_python()
    imports = [x for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Import | ast.ImportFrom)]
    assert [*map(ast.unparse, imports)] == ["import numpy as np"]
    assert "# Order 3: i-j i-k j-k" in code
    assert "import torch" in plefka("equations 2 --library torch").output
    for options in (
        "--spins vector",
        "--bodies 3",
        "--fix nothing",
        "--spins ising --fix correlation",
    ):
        assert (
            "code is written for"
            in plefka(f"equations 2 {options} --format python", status=2).output
        )
    assert "--resum" in plefka("equations --resum sk --format python", status=2).output
