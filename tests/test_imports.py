"""Imports run one way: diagram, weight, expansion, resummed form, equations, solution.

Only what a module imports as it loads counts. A convenience method such as ``Diagram.draw`` may
import a later package in its body, and annotations may name one.
"""

import ast
import graphlib
from pathlib import Path

import plefka_sym

#: A package may import from its own layer and from earlier ones. The top-level names are lazy.
LAYERS = [
    {"errors", "printable", "progress"},
    {"batches", "diagrams"},
    {"expansion", "spectra", "priors"},
    {"channels"},
    {"evaluation", "resummation"},
    {"solvers", "theory"},
    {"identities"},
    {"render", "files"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
LAYER = {package: n for n, layer in enumerate(LAYERS) for package in layer}
ROOT = Path(plefka_sym.__file__).parent
SOURCES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def loaded(node):
    """Yield the modules that running this code imports."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "imports are absolute"
        for alias in node.names:
            yield name if (name := f"{node.module}.{alias.name}") in SOURCES else node.module
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        yield from loaded(ast.Module(node.orelse, []))
    elif not isinstance(node, ast.FunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from loaded(child)


IMPORTS = {
    module: SOURCES.keys() & loaded(ast.parse(path.read_bytes()))
    for module, path in SOURCES.items()
}


def package(module):
    return [*module.split("."), "__init__"][1]


def test_the_scan_sees_what_runs_on_loading():
    source = """
import a
from plefka_sym import errors, expand
try:
    from b import x
except ImportError:
    pass
if TYPE_CHECKING:
    import c
class Holder:
    import d
    def method(self):
        import e
"""
    assert [*loaded(ast.parse(source))] == ["a", "plefka_sym.errors", "plefka_sym", "b", "d"]
    assert "plefka_sym.errors" in IMPORTS["plefka_sym.batches"]


def test_every_package_has_a_layer():
    assert set(map(package, SOURCES)) == set(LAYER)


def test_no_module_imports_a_later_layer():
    backwards = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others
        if LAYER[package(other)] > LAYER[package(module)]
    ]
    assert not backwards


def test_no_modules_import_each_other_in_a_circle():
    assert len([*graphlib.TopologicalSorter(IMPORTS).static_order()]) == len(SOURCES)
