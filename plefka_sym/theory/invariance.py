"""Whether a matrix can stand for a random rotation of its spectrum."""

from __future__ import annotations

import numpy as np

from plefka_sym.errors import InputError
from plefka_sym.matrices import ROUNDING
from plefka_sym.priors.parameters import Array

_CHANCE = 8
"""Over N, more than a random rotation gives: none of its shares averages above 3/N."""


def need_rotated(J: Array, name: str, law: str) -> None:
    """Refuse a symmetric matrix whose sites are not all alike and weakly coupled to many others.

    Each share below is the relative size of diagrams that vanish for a random rotation. It counts
    once it exceeds 1/√N, by which one matrix differs from its large-N limit in any case. The error
    names the matrix as ``name``, and suggests ``law`` in its place.
    """
    size, scale = len(J), abs(J).max()
    centred = J - np.trace(J) / size * np.eye(size)
    if abs(centred).max() <= ROUNDING * scale:
        return
    squares = (centred := centred / scale) ** 2
    rows = squares.sum(axis=1)
    crowded = np.sum(squares**2) / (rows @ rows)
    shares = {
        "its diagonal varies from site to site": centred.diagonal().var() / rows.mean(),
        f"each site has about {1 / crowded:.0f} strong couplings, as on a sparse graph": crowded,
        "its sites differ in the total strength of their couplings": (
            rows.var() / (np.sum((centred @ centred) ** 2) / size)
        ),
    }
    for cause, share in shares.items():
        if share > max(size**-0.5, _CHANCE / size):
            raise InputError(
                f"this prediction is for a randomly rotated matrix, but {name} is not like one: "
                f"{cause}. Use solve for this matrix itself, or give {law} for the rotated model "
                "with its spectrum"
            )
