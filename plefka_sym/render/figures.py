"""What all figures share: the formats that they are shown and saved in."""

from __future__ import annotations

import os
import re
import unicodedata
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from plefka_sym.errors import InputError
from plefka_sym.files.atomic import atomic_write
from plefka_sym.render.canvas import Picture
from plefka_sym.render.formulas import latex_document
from plefka_sym.render.svg import svg

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("svg", "pdf", "png", "tex")

_ESCAPES = {
    **{x: rf"\{x}" for x in "#%&{}"},
    **{x: rf"\texttt{{\char{ord(x)}}}" for x in '\\^_~"'},
    **{x: rf"\ensuremath{{{x}}}" for x in "<>|"},
    "$": r"\ensuremath{\mathdollar}",
    "`": r"\`{}",
    "−": r"\ensuremath{-}",
    "ο": "o",
    "ς": r"\ensuremath{\varsigma}",
}
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΥΦΨΩ"


class Figure(ABC):
    """Something with a picture and a LaTeX form."""

    zoom = 1.0
    """How many times its printed size the figure has on a screen."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What the figure shows, for a reader who cannot see it."""

    @abstractmethod
    def picture(self) -> Picture:
        """Return the marks, at the size for a page of 10 pt text."""

    @abstractmethod
    def to_latex(self) -> str:
        """Return LaTeX that needs only the packages amsmath and tikz."""

    def to_svg(self, *, paper: bool = False) -> str:
        """Return SVG: black on nothing or, with ``paper``, on a white card that suits any page."""
        return svg(self.picture(), self.description, zoom=self.zoom, paper=paper)

    def draw(self, ax: Axes | None = None) -> Axes:
        """Draw on matplotlib axes, or on a new figure, and return the axes."""
        from plefka_sym.render.painting import draw

        return draw(self.picture(), ax, self.zoom)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.svg``, ``.pdf`` or ``.png`` image, or a whole ``.tex`` document."""
        form = file_format(path)
        if form == "svg":
            content = f"{self.to_svg()}\n".encode()
        elif form == "tex":
            lines = latex_document([self.to_latex()], packages="amsmath,tikz")
            content = "".join(f"{line}\n" for line in lines).encode()
        else:
            from plefka_sym.render.painting import pdf, png

            picture = self.picture().padded(1, 1)
            content = (
                pdf([picture], self.description) if form == "pdf" else png(picture, 300 * self.zoom)
            )
        with atomic_write(path) as file:
            file.write(content)

    def _repr_svg_(self) -> str:
        return self.to_svg(paper=True)


def file_format(path: str | os.PathLike[str]) -> str:
    """Return the format that a file's name asks for."""
    form = Path(path).suffix.lower()[1:]
    if form not in FORMATS:
        raise InputError(f"cannot tell the format of {path}; end it in .{', .'.join(FORMATS)}")
    return form


def latex_text(text: str) -> str:
    r"""Spell a user's text so that LaTeX prints it, and runs none of it.

    Examples
    --------
    >>> print(latex_text("50% of β"))
    50\% of \ensuremath{\beta}
    """

    def spelt(letter: str) -> str:
        if letter not in _ESCAPES and ("α" <= letter <= "ω" or letter in _GREEK_CAPITALS):
            name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
            return rf"\ensuremath{{\{name.lower() if letter.islower() else name.title()}}}"
        return _ESCAPES.get(letter, letter)

    return re.sub("(?<=-)(?=-)", "{}", "".join(map(spelt, text)))
