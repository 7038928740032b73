"""The manual lists every public name and page, and shows what its commands and notebook give."""

import ast
import importlib
import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import plefka_sym as ps
from plefka_sym.cli import main

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "gallery" / "README.md", *DOCS.glob("*.md")]
PAGES += DOCS.glob("tutorials/*.md")
NUMBER = r"([-+]?\d+\.?\d*(?:e[-+]?\d+)?)"


def section(title):
    """Return the table rows under one heading of the API page."""
    text = (DOCS / "api.md").read_text("utf-8").split(f"\n## {title}\n")[1].split("\n## ")[0]
    return "\n".join(line for line in text.splitlines() if line.startswith("|"))


@pytest.mark.parametrize("part", ["", ".spectra", ".priors", ".channels", ".theory"])
def test_every_public_name_is_in_the_api_tables(part):
    module = importlib.import_module(f"plefka_sym{part}")
    listed = re.findall(r"(?:\||,) `(\w+)`(?=,| \|)", section(f"`{module.__name__}`"))
    assert not set(module.__all__) - set(listed)


def test_the_api_table_has_exactly_the_commands():
    assert set(re.findall(r"`plefka (\w+)", section("Commands"))) == set(main.commands)


def test_the_index_links_every_page():
    linked = re.findall(r"\]\(([\w-]+)\.md\)", (DOCS / "index.md").read_text("utf-8"))
    assert {page.stem for page in DOCS.glob("*.md")} - {"index", "gallery"} == set(linked)


def test_the_notebook_runs_and_its_outputs_are_current(capsys):
    cells = json.loads((DOCS / "tour.ipynb").read_text("utf-8"))["cells"]
    names = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        tree = ast.parse("".join(cell["source"]))
        shows = isinstance(tree.body[-1], ast.Expr)
        last = ast.Expression(tree.body.pop().value) if shows else "None"
        exec(compile(tree, "tour.ipynb", "exec"), names)
        value = eval(compile(last, "tour.ipynb", "eval"), names)
        shown = capsys.readouterr().out + ("" if value is None else repr(value))
        saved = (out.get("text") or out["data"]["text/plain"] for out in cell["outputs"])
        assert shown == "".join(map("".join, saved))
    assert names["solution"].converged


def samples(page):
    """Return each command that follows a prompt `$`, with the output that is shown below it."""
    return re.findall(r"^\$ (.*)\n((?s:.*?))(?=^\$ |^```)", page.read_text("utf-8"), re.MULTILINE)


def write_inputs():
    """Write the files that the samples read."""
    np.savetxt("J.csv", ps.sherrington_kirkpatrick(14, rng=0).J, delimiter=",")
    ring = np.eye(20, k=1) + np.eye(20, k=19)
    bonds = np.kron(np.eye(20), ring) + np.kron(ring, np.eye(20))
    bonds[bonds != 0] = np.random.default_rng(0).choice([-1, 1], np.count_nonzero(bonds))
    np.save("lattice.npy", bonds + bonds.T)


def words(text, number=float):
    """Split a text, and read its numbers, whose last digits depend on the BLAS."""
    parts = re.sub(NUMBER, r" \1 ", text).split()
    return [number(x) if re.fullmatch(NUMBER, x) else x for x in parts]


def shows(shown, printed):
    """Say whether a sample is what was printed. A line of three dots stands for any text."""
    first, *others = (
        words(part, lambda x: pytest.approx(float(x), 1e-3, 1e-9))
        for part in re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)
    )
    found = words(printed)
    ends = [len(first)] if found[: len(first)] == first else []
    for part in others:
        starts = range(ends[0], len(found) + 1) if ends else []
        ends = [n + len(part) for n in starts if found[n : n + len(part)] == part]
    return len(found) in ends


def test_a_stale_sample_is_noticed():
    printed = "a\nlog Z = 1.5\nb\n"
    assert all(shows(x, printed) for x in (printed, "...\nb\n", "...\nlog Z = 1.50001\n...\n"))
    assert not any(shows(x, printed) for x in ("a\n", "b\n", "...\nlog Z = 1.6\n...", "...\na"))


@pytest.mark.parametrize("page", sorted(filter(samples, PAGES)), ids=lambda page: page.stem)
def test_every_sample_of_output_is_current(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    for line, shown in samples(page):
        program, *arguments = shlex.split(line, comments=True)
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
            printed = capsys.readouterr().out
        else:
            assert program == "plefka"
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            printed = result.stdout or result.stderr
        assert shows(shown, printed), f"$ {line}\n{printed}"
