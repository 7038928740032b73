"""Exact Plefka expansions, their diagrams, and the equations that follow.

Names load on first use, so importing the package costs almost nothing.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plefka_sym import channels as channels
    from plefka_sym import priors as priors
    from plefka_sym import spectra as spectra
    from plefka_sym.diagrams import Diagram as Diagram
    from plefka_sym.diagrams import enumerate_diagrams as enumerate_diagrams
    from plefka_sym.errors import ConvergenceError as ConvergenceError
    from plefka_sym.errors import InputError as InputError
    from plefka_sym.errors import PlefkaError as PlefkaError
    from plefka_sym.expansion.derivation import derive as derive
    from plefka_sym.expansion.expansion import Expansion as Expansion
    from plefka_sym.expansion.generate import expand as expand
    from plefka_sym.expansion.generate import weight as weight
    from plefka_sym.expansion.terms import Term as Term
    from plefka_sym.files.expansions import load as load
    from plefka_sym.spectra import free_cumulants as free_cumulants
    from plefka_sym.spectra.haar import haar_average as haar_average

_PACKAGES = ("channels", "priors", "spectra")
_HOMES = {
    "ConvergenceError": "errors",
    "Diagram": "diagrams",
    "Expansion": "expansion.expansion",
    "InputError": "errors",
    "PlefkaError": "errors",
    "Term": "expansion.terms",
    "derive": "expansion.derivation",
    "enumerate_diagrams": "diagrams",
    "expand": "expansion.generate",
    "free_cumulants": "spectra",
    "haar_average": "spectra.haar",
    "load": "files.expansions",
    "weight": "expansion.generate",
}
__all__ = [*_PACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
