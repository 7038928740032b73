"""What a gallery holds: which diagrams, and what each one's card says."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from plefka_sym.diagrams import CLASSES, Diagram, class_test, enumerate_diagrams
from plefka_sym.errors import InputError
from plefka_sym.expansion.factoring import Product
from plefka_sym.expansion.generate import expand
from plefka_sym.expansion.spins import Spins
from plefka_sym.expansion.sums import IndexSum, index_names
from plefka_sym.expansion.terms import Term
from plefka_sym.render.drawing import Drawing, drawing
from plefka_sym.render.formulas import LATEX, Notation, Pieces, unsigned
from plefka_sym.spectra.circuits import Scaling, scaling

MAX_CARDS = 3000
MAX_ORDER = 12
CLASS_NAMES = {name: name.replace("_", " ").replace("eul", "Eul") for name in CLASSES}
_SURVEYED = 8  # Orders up to this one are counted before any long work; the rest are projected.


class Phrase(NamedTuple):
    """Some words, and the formula that follows them."""

    words: str
    formula: Pieces


@dataclass(frozen=True)
class Card:
    """One diagram of a gallery. Its ``term`` is None if it is absent from Φ."""

    diagram: Diagram
    term: Term | None
    number: int
    """Its place within its order, from 1."""

    @property
    def name(self) -> str:
        """The order and the number, such as ``4.2``."""
        return f"{self.diagram.order}.{self.number}"

    @property
    def file(self) -> str:
        """Where its SVG goes in the gallery's folder."""
        return f"svg/{self.diagram.order}-{self.number}.svg"

    @cached_property
    def drawing(self) -> Drawing:
        """The drawing, labelled with the indices of the weight."""
        return drawing(self.diagram, labels=True)

    @property
    def survives(self) -> bool:
        """Whether the diagram's value has a limit other than 0 at large N."""
        return self._scaling.power == 0

    def weight(self, style: Notation) -> Pieces:
        """Spell the weight."""
        indices = index_names(self.diagram.sides, self.diagram.kind == "bipartite")
        return unsigned(style.product(self._product, indices)) if self.term else ["0"]

    def latex(self) -> str:
        """Return the diagram's whole term of Φ, with its symmetry factor and its power of β."""
        if not self.term:
            return "0"
        diagram = self.diagram
        weight = self._product * Fraction(1, diagram.automorphisms)
        whole = IndexSum(weight, diagram.edges, diagram.sides, diagram.kind == "bipartite")
        return " ".join(unsigned(LATEX.index_sum(whole, diagram.order)[0]))

    def fate(self, style: Notation) -> list[Phrase]:
        """Say what the diagram's value tends to as N grows, or how fast it vanishes."""
        power, _, rms_power = self._scaling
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
    def _product(self) -> Product:
        return self.term.product if self.term else Product(0)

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


@dataclass(frozen=True)
class Selection:
    """The diagrams that a gallery is asked for."""

    order: int
    families: tuple[Spins, ...]
    only: str | Callable[[Diagram], bool] | None
    cancelled: bool
    """Whether the diagrams that are absent from Φ have cards too."""

    @property
    def kind(self) -> str:
        """The kind of the diagrams."""
        return "symmetric" if len(self.families) == 1 else "bipartite"

    @property
    def fix(self) -> str:
        """``"variance"`` if some site's variance is fixed, and otherwise ``"mean"``."""
        return "variance" if any(family.fixed == 2 for family in self.families) else "mean"

    def cards(self) -> list[Card]:
        """List the cards, or refuse at once if they would be too many."""
        cards = list(self._up_to(min(self.order, _SURVEYED)))
        projected = _projected(cards, self.order)
        if projected > MAX_CARDS or self.order > MAX_ORDER:
            raise self._refusal(cards, projected)
        if self.order > _SURVEYED:
            cards = list(self._up_to(self.order))
        if len(cards) > MAX_CARDS:
            raise self._refusal(cards, len(cards))
        return cards

    def _up_to(self, top: int) -> Iterator[Card]:
        rows, *columns = self.families
        phi = expand(top, rows, columns[0] if columns else None)
        phi = phi if self.only is None else phi.select(self.only)
        for order, found in enumerate(phi.orders(), 1):
            terms = {term.diagram: term for term in found}
            shown = (
                enumerate_diagrams(order, self.only, kind=self.kind) if self.cancelled else terms
            )
            # Cycles and cacti come first, and diagrams with a loose end last.
            ordered = sorted(shown, key=lambda x: (x not in terms, 1 in x.degrees, -x.vertices))
            yield from (Card(x, terms.get(x), n) for n, x in enumerate(ordered, 1))

    def _refusal(self, cards: list[Card], size: float) -> InputError:
        """Name the size, the highest order that fits, and the filters that would."""
        if size <= MAX_CARDS:
            return InputError(f"a gallery stops at order {MAX_ORDER}, not {self.order}")
        listed = cards[-1].diagram.order

        def fits(some: list[Card], order: int) -> bool:
            return _projected(some, order) <= MAX_CARDS / (1 if order <= listed else 2)

        top = max(k for k in range(MAX_ORDER + 1) if fits(cards, k))
        subsets = {"without --all": [x for x in cards if x.term]} if self.cancelled else {}
        for name in CLASSES:
            accepts = class_test(name)
            subsets[f"with --only {name}"] = [x for x in cards if accepts(x.diagram)]
        reach = min(self.order, MAX_ORDER)
        fitting = [words for words, some in subsets.items() if some and fits(some, reach)]
        amount = f"{size:,.0f}"
        if listed < self.order:
            round_number = 10 ** int(math.log10(min(size, 1e9)))
            amount = f"over {min(size, 1e9) // round_number * round_number:,.0f}"
        filters = f", or to order {reach} {' or '.join(fitting[:3])}" if fitting else ""
        return InputError(
            f"a gallery to order {self.order} would hold {amount} diagrams, and the limit is "
            f"{MAX_CARDS:,}; go to order {top}{filters}"
        )


def _projected(cards: list[Card], order: int) -> float:
    """Count the cards up to an order, continuing their growth past the orders that are listed.

    The growth quickens with the order, so this errs low. It goes two orders at a time, as odd and
    even orders differ.
    """
    found = Counter(card.diagram.order for card in cards)
    counts: list[float] = [found[k] for k in range(max(_SURVEYED, *found, 0) + 1)]
    growth = sum(counts[-2:]) / max(sum(counts[-4:-2]), 1)
    while len(counts) <= min(order, 100):
        counts.append(counts[-2] * growth)
    return sum(counts[: order + 1])
