"""A solution in words: what was solved, and how far to trust it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from plefka_sym.solvers.estimate import Estimate
from plefka_sym.solvers.regression.suiting import broken_assumption

_NEGLIGIBLE_GAP = 7
"""A rival whose log Z is lower by this much has under a thousandth of the weight."""
_SPELT_OUT = 1 << 20
"""A count of states from here on is easier to read as a power."""
_LISTED = 4
"""The states whose weights fit on the line."""


def power_of_two(count: int) -> str:
    """Write a count of mirror states, which may have thousands of digits."""
    return f"2^{count.bit_length() - 1}"


class Verdict(NamedTuple):
    """An estimate, with what its solution adds to it."""

    found: Estimate
    log_partition: float
    accuracy: float
    iterations: int
    reason: str
    """Why the method was chosen, if it was not named."""

    def summary(self) -> str:
        """Return one line, for a repr."""
        count = self.found.degeneracy
        states = f", one of {count} states" if 1 < count < _SPELT_OUT else ""
        rival = ", with a rival state" if self._is_contested else ""
        return f"<Solution, {self._headline()}; log Z = {self.log_partition:.6g}{states}{rival}>"

    def lines(self, error: float) -> Iterator[str]:
        """Yield a few lines."""
        found, model = self.found, self.found.model
        yield self._headline()
        yield f"Model: {model.describe()}."
        if self.reason:
            yield f"Chosen because {self.reason}."
        elif found.is_local and (doubt := broken_assumption(model, found.method)):
            yield f"This method may be far off: {doubt}."
        has_bar = error and not found.is_local
        bar = f" +- {abs(found.log_partition_error):.2g}" if has_bar else ""
        yield f"log {'evidence' if model.is_inference else 'Z'} = {self.log_partition:.10g}{bar}"
        if found.failure:
            return
        yield from self._states()
        estimated = f"Estimated largest error of a mean: {error:.1e}"
        if found.is_local:
            yield f"{estimated}. It is local: it cannot see another state."
        elif error:
            yield f"{estimated}, where {self.accuracy * model.spread.max():.2g} was asked for."

    def _states(self) -> Iterator[str]:
        if (count := self.found.degeneracy) > 1:
            shown = count if count < _SPELT_OUT else power_of_two(count)
            yield f"This is one of {shown} states that a symmetry relates."
        if self._is_contested:
            yield f"These means leave out a state whose log Z is only {self.found.rival:.2g} lower."
        if len(states := self.found.states) > 1:
            weights = ", ".join(f"{x.weight:.2g}" for x in states[:_LISTED])
            weights += ", ..." if states[_LISTED:] else ""
            yield f"The means are summed over {len(states)} states, of the weights {weights}."

    @property
    def _is_contested(self) -> bool:
        found = self.found
        return found.is_local and found.rival is not None and found.rival < _NEGLIGIBLE_GAP

    def _headline(self) -> str:
        found = self.found
        name = found.method if found.order is None else f"{found.method} at order {found.order}"
        if found.failure:
            return f"NOT CONVERGED: {name}; {found.failure}"
        missed = f"the error is above {self.accuracy:g} of a site's spread"
        if found.is_local:
            run = f"{name}, {self.iterations} iterations"
            if found.objections:
                return f"converged but UNSTABLE: {run}; {found.objections[0]}"
            # The default was asked for an accuracy, and a named method only for a state.
            if self.reason and not found.is_reliable(self.accuracy):
                return f"converged and stable, but NOT RELIABLE: {run}; {missed}"
            return f"converged and stable: {run}"
        if found.is_reliable(self.accuracy):
            return name if found.method == "exact" else f"reliable: {name}"
        return f"NOT RELIABLE: {name}; {missed}"
