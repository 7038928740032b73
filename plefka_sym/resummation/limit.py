"""What survives of an expansion on a large, rotationally invariant matrix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plefka_sym.diagrams.diagram import Diagram
from plefka_sym.expansion.expansion import Expansion
from plefka_sym.expansion.terms import Term
from plefka_sym.spectra.circuits import Scaling, scaling


class Dropped(NamedTuple):
    """A term that vanishes per site as N grows."""

    term: Term
    scaling: Scaling

    @property
    def reason(self) -> str:
        """Why it vanishes, and how fast."""
        power, leading, rms_power = self.scaling
        size = f"root mean square ~ N^({rms_power})"
        if power is None:
            return f"not Eulerian, so its mean is 0; {size}"
        return f"at most {len(next(iter(leading)))} circuits, so its mean ~ N^({power}); {size}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LargeN(Expansion):
    """The terms of an expansion that are extensive, and the record of those that are not."""

    whole: Expansion

    def dropped(self) -> Iterator[Dropped]:
        """Yield each term that was dropped, with its powers of N."""
        kept = {term.diagram for term in self}
        return (Dropped(x, scaling(x.diagram)) for x in self.whole if x.diagram not in kept)

    def report(self, limit: int | None = None) -> str:
        """Say what was dropped and why, for the first ``limit`` such terms."""
        count = len(self.whole) - len(self)
        shown = zip(range(count if limit is None else limit), self.dropped(), strict=False)
        lines = [f"  {x.term.diagram}: {x.reason}" for _, x in shown]
        if count > len(lines):
            lines.append(f"  and {count - len(lines):,} more")
        return "\n".join(
            [f"At large N, {len(self):,} terms survive and {count:,} vanish per site.", *lines]
        )

    def __str__(self) -> str:
        return f"{super().__str__()}\n{self.report(limit=30)}"


def large_n(phi: Expansion) -> LargeN:
    """See :meth:`Expansion.large_n`."""
    rows = {}
    for order, terms in enumerate(phi.orders(), 1):
        # Lengthening a path adds a vertex and an edge but no circuit, so it keeps the power of N.
        samples, place = terms.by_weight()
        rows[order] = terms.rows.take(
            np.array([_survives(x.diagram) for x in samples], bool)[place]
        )
    kept = Expansion.of_rows(phi.weights, rows, phi.narrowed("the terms that survive at large N"))
    return LargeN(**vars(kept), whole=phi)


def _survives(diagram: Diagram) -> bool:
    """The single edge stays whatever its mean, because m depends on J."""
    is_even = not any(degree % 2 for degree in diagram.degrees)
    return diagram.order == 1 or (is_even and scaling(diagram).power == 0)
