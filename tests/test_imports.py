"""Imports run one way, also inside functions and for types. pyproject.toml lists the layers."""

import graphlib
from pathlib import Path

import grimp
from importlinter.cli import lint_imports

ROOT = Path(__file__).parent.parent


def test_no_package_imports_a_higher_layer(monkeypatch):
    monkeypatch.setattr("logging.config.dictConfig", lambda config: None)  # It mutes our loggers.
    assert lint_imports(str(ROOT / "pyproject.toml"), no_cache=True) == 0


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("plefka_sym", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(graph.modules) > 100
    graphlib.TopologicalSorter(imports).prepare()
