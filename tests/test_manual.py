"""The manual lists every public name and page, and its notebook shows what its code gives."""

import ast
import importlib
import json
import re
from pathlib import Path

import pytest

from plefka_sym.cli import main

DOCS = Path(__file__).parent.parent / "docs"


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
