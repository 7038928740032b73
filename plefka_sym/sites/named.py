"""The families by name: what ``spins=`` and ``fix=`` ask for."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeAlias

from plefka_sym.errors import InputError, one_of
from plefka_sym.sites.potts import Potts
from plefka_sym.sites.scalars import FewValued, Gaussian, Generic
from plefka_sym.sites.site import Site
from plefka_sym.sites.vector import Vector

SpinsLike: TypeAlias = "str | Iterable[Any] | Site"

FIXES = ("nothing", "mean", "variance")
"""What is fixed, by the number of moments."""
ISING = FewValued(1, (Fraction(-1), Fraction(1)))
NAMED = {x.name: x for x in (Generic(2), ISING, Gaussian(2), Vector(2), Potts(1))}
"""Each family with as many moments fixed as it can have."""
_PRIORS = {"binary": "0,1", "spherical": "gaussian", "categorical": "potts"}
"""The priors that have a family under another name. Any other is generic."""
_FEW_VALUES = r"(?:values=)?([^,=]+(?:,[^,=]+){1,2})(?:$|,weights=)"


def family(spins: SpinsLike, fix: str = "variance") -> Site:
    """Read ``spins=``, with at most the moments that ``fix`` names held fixed."""
    most, site = FIXES.index(one_of(fix, FIXES, "fix")), _family(spins)
    return site if site.fixed <= most else replace(site, fixed=most)


def _family(spins: SpinsLike) -> Site:
    if isinstance(spins, Site):
        return spins
    if isinstance(spins, Mapping) and any(weight != 1 for weight in spins.values()):
        raise _weights_refused(spins)
    if isinstance(spins, str):
        name, _, parameters = spins.strip().lower().replace("_", "-").partition(":")
        few = name == "discrete" and re.match(_FEW_VALUES, parameters)
        if (few and "weights" in parameters) or (parameters and name in ("ising", "binary")):
            raise _weights_refused(spins)
        if few:
            return _family(few[1])
        if name in NAMED:
            return NAMED[name]
        if name in _PRIORS or _is_prior(name):
            return _family(_PRIORS.get(name, "generic"))
    try:
        items = spins.strip("[]()").split(",") if isinstance(spins, str) else spins
        values = sorted(exact_number(item) for item in items)
    except (TypeError, InputError):
        raise InputError(
            f"unknown spin family {spins!r:.60}; choose {', '.join(NAMED)}, the name of a "
            "prior such as binary, or list two or three rational values, such as -1,0,1"
        ) from None
    if len(values) not in (2, 3) or len(set(values)) < len(values):
        raise InputError(
            f"a spin needs two or three distinct values, not {spins!r:.60}; "
            "the generic family covers more"
        )
    return FewValued(len(values) - 1, tuple(values))


def _is_prior(name: str) -> bool:
    from plefka_sym.priors import PRIORS

    return name in PRIORS


def _weights_refused(spins: SpinsLike) -> InputError:
    return InputError(
        f"spins takes just the values, not {spins!r:.60}: they are printed with equal weights, and "
        "any others belong in the fields"
    )


def exact_number(value: Any) -> Fraction:
    """Read a number as it is written, so that 0.1 is 1/10, and the float 1/3 is 1/3."""
    if isinstance(value, float) and math.isfinite(value):
        simple = Fraction(value).limit_denominator(10_000)
        value = simple if float(simple) == value else value
    text = str(value).strip()
    try:
        if len(text) <= 100 and len(text.lower().partition("e")[2].lstrip("+-")) <= 2:
            return Fraction(text)
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(f"{text!r:.60} is not a rational number of moderate size")
