"""What a diagram's card says."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from plefka_sym.diagrams import CLASSES, Diagram
from plefka_sym.render.drawing import Drawing, drawing
from plefka_sym.render.gallery.names import identifier
from plefka_sym.render.text.notation import Notation, Pieces, unsigned
from plefka_sym.series.indices import index_names
from plefka_sym.series.terms import Term
from plefka_sym.spectra.circuits import Scaling, scaling, survives

CLASS_NAMES = {name: name.replace("_", " ").replace("eul", "Eul") for name in CLASSES}


class Phrase(NamedTuple):
    """Some words, and the formula that follows them."""

    words: str
    formula: Pieces


@dataclass(frozen=True)
class Card:
    """One diagram of a gallery. Its ``term`` is None if it is absent from Φ."""

    diagram: Diagram
    term: Term | None

    @property
    def id(self) -> str:
        """Its anchor on the page, which depends on the diagram alone."""
        return identifier(self.diagram)

    @property
    def file(self) -> str:
        """Where its SVG goes in the gallery's folder."""
        return f"svg/{self.id}.svg"

    @cached_property
    def drawing(self) -> Drawing:
        """The drawing, labelled with the indices of the weight."""
        return drawing(self.diagram, labels=True)

    @property
    def survives(self) -> bool:
        """Whether the diagram's term of Φ is kept at large N."""
        return survives(self.diagram)

    def weight(self, style: Notation) -> Pieces:
        """Spell the weight in its compact form, which holds under the sum."""
        indices = index_names(self.diagram.sides, self.diagram.kind == "bipartite")
        return unsigned(style.product(self.term.short, indices)) if self.term else ["0"]

    def whole(self, style: Notation) -> Pieces:
        """Spell the diagram's term of Φ, with its symmetry factor and its power of β."""
        return unsigned(style.term(self.term, distinct=True, beta=True)) if self.term else ["0"]

    def fate(self, style: Notation) -> list[Phrase]:
        """Say what the diagram's value tends to as N grows, or how fast it vanishes."""
        power, _, rms_power = self._scaling
        if self.diagram.order == 1:
            couplings = "F" if self.diagram.kind == "bipartite" else "J"
            return [Phrase("Kept at large N, as the means depend on", [style.name(couplings)])]
        if self.survives:
            return [Phrase("Tends to", self._leading(style))]
        size = [_power(style, "N", rms_power)]
        if power is None:
            return [Phrase("Vanishes as", size), Phrase("with mean", ["0"])]
        mean = [*self._leading(style, is_factor=True), _power(style, "N", power)]
        if power == rms_power:
            return [Phrase("Vanishes as", mean)]
        return [Phrase("Vanishes as", size), Phrase("with mean", mean)]

    @cached_property
    def _scaling(self) -> Scaling:
        return scaling(self.diagram)

    def _leading(self, style: Notation, *, is_factor: bool = False) -> Pieces:
        """Spell the mean's leading coefficient in free cumulants: see ``Scaling.leading``."""
        name, step, alpha = "c", 1, []
        if self.diagram.kind == "bipartite":
            excess = self.diagram.sides.count(0) - self.diagram.order // 2
            name, step, alpha = "Gamma", 2, [_power(style, "alpha", excess)] * bool(excess)
        pieces = []
        for lengths, count in self._scaling.leading.items():
            powers = sorted(Counter(length // step for length in lengths).items())
            symbols = [style.power(style.symbol(name, str(k)), n) for k, n in powers]
            pieces.append(" ".join(style.signed(count, symbols)))
        is_bracketed = len(pieces) > 1 and (is_factor or alpha)
        return alpha + (style.bracketed(pieces) if is_bracketed else unsigned(pieces))


def _power(style: Notation, name: str, exponent: Fraction | int) -> str:
    return style.power(style.name(name), exponent)  # type: ignore[arg-type]
