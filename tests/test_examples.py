"""The scripts of docs/examples, at a reduced size."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


def run(name, picture, **sizes):
    result = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](picture, **sizes)
    assert picture.read_bytes().startswith(b"\x89PNG")
    return result


def test_the_methods_approach_a_trained_machine_s_log_z(tmp_path):
    errors = run("digits", tmp_path / "digits.png", hidden=8, epochs=[3])[3]
    assert errors["tap 1"] < 0  # naive mean field is a lower bound
    assert abs(errors["tap 4"]) < abs(errors["tap 2"]) < abs(errors["tap 1"])
    assert errors["amp"] == pytest.approx(errors["tap 2"], abs=1e-6)
    assert abs(errors["adatap"]) < abs(errors["tap 2"]) < 0.05


def test_the_photograph_is_recovered_as_well_as_the_solver_expects(tmp_path):
    errors = run("photograph", tmp_path / "photograph.png", side=128)
    assert errors["posterior mean"] < errors["least squares"] / 10
    assert errors["posterior mean"] == pytest.approx(errors["expected by the solver"], rel=0.2)
