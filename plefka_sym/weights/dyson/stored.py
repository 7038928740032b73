"""The packed terms and weights as the body of a JSON document, written and read as a stream."""

from __future__ import annotations

import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from plefka_sym.diagrams.rows import Ints, as_keys, slices
from plefka_sym.series.series import Series
from plefka_sym.series.theory import Theory
from plefka_sym.weights.dyson.expanding import max_order
from plefka_sym.weights.dyson.packed import Polynomials, narrowed
from plefka_sym.weights.dyson.recursion import Sites
from plefka_sym.weights.dyson.shared import Weights
from plefka_sym.weights.dyson.terms import PackedTerms, Rows, packed

MEANING = (
    "A term's weight is its entry of `weights`, times v at each vertex past that entry's `sites`, "
    "over the factorials of its edges' multiplicities. An entry is the sum of `coefficients` times "
    "monomials. `monomials` holds, for each in turn, one index into `site_powers` for each site, "
    "which gives the powers of that site's `variables`. Phi_k is the sum over its terms of "
    "weight * prod(J) / automorphisms, over pairwise distinct indices."
)
FAULTS = (LookupError, TypeError, ValueError, OverflowError)
"""What reading a damaged document raises."""
_AT_ONCE = 1 << 16
"""The monomials of a batch. The checksum depends on it."""


class Writer:
    """A series' terms, and the weights that they refer to."""

    def __init__(self, series: Series) -> None:
        self._orders = packed(series)
        sites = Sites.of(series.theory, series.order)
        self.variables = sites.variables
        self._table = self._orders[0].weights.polynomials if self._orders else Polynomials.empty(4)
        is_used = np.zeros(len(self._table), bool)
        for terms in self._orders:
            is_used[terms.rows.weight] = True
        self._numbers = (np.cumsum(is_used) - 1).astype("<i8")
        self._used, self._width = np.flatnonzero(is_used), max(map(len, self.variables))

    def arrays(self) -> Iterator[tuple[str, Iterator[str]]]:
        """Yield the name of each array of the document, with its entries in batches."""
        site_powers: dict[bytes, int] = {}
        yield "terms", self._term_lines()
        yield "weights", (_weight_lines(batch, site_powers) for batch in self._batches())
        rows = (np.frombuffer(key, np.int8)[: self._width] for key in site_powers)
        yield "site_powers", (str(row.tolist()) for row in rows)

    def content(self) -> Iterator[bytes]:
        """Yield the content and not its spelling, for a checksum."""
        for terms in self._orders:
            rows = terms.rows
            starts = range(0, len(terms), _AT_ONCE)
            yield from (self._numbers[rows.weight[n : n + _AT_ONCE]].tobytes() for n in starts)
            yield from (edges.tobytes() for _, edges, _ in rows.batches())
            yield from (
                rows.automorphisms[n : n + _AT_ONCE].astype("<i8").tobytes() for n in starts
            )
        for batch in self._batches():
            yield np.array([batch.sites, batch.lengths], "<i8").tobytes()
            yield batch.site_powers[:, : self._width].take(batch.codes, axis=0).tobytes()
            numbers = narrowed(batch.coefficients)
            is_wide = numbers.dtype == object
            yield str(numbers.tolist()).encode() if is_wide else numbers.astype("<i8").tobytes()

    @property
    def commas(self) -> int:
        """About how many commas the arrays have: one for each number of a term or a weight."""
        in_terms = sum(len(terms) * (2 * k + 2) for k, terms in enumerate(self._orders, 1))
        return in_terms + int((self._table.lengths * (self._table.sites + 1) + 1)[self._used].sum())

    def _batches(self) -> Iterator[Polynomials]:
        parts = slices(self._table.lengths[self._used], _AT_ONCE)
        return (self._table.take(self._used[part]) for part in parts)

    def _term_lines(self) -> Iterator[str]:
        for terms in self._orders:
            for weight, edges, automorphisms in terms.rows.batches():
                pairs = edges.view("<u2")[..., 0]
                cells = (
                    np.full(len(edges), b'{"edges":['),
                    _spelt(pairs[:, :-1], lambda x: f"[{x % 256},{x // 256}],"),
                    _spelt(pairs[:, -1], lambda x: f"[{x % 256},{x // 256}]],"),
                    _spelt(automorphisms, '"automorphisms":{},'.format),
                    _spelt(self._numbers[weight], '"weight":{}}},\n'.format),
                )
                yield _text(as_keys(*(x.reshape(len(edges), -1) for x in cells)))[:-2]


def _weight_lines(batch: Polynomials, site_powers: dict[bytes, int]) -> str:
    keys = as_keys(batch.site_powers).tolist()
    names = _spelt(batch.codes, lambda n: f"{site_powers.setdefault(keys[n], len(site_powers))},")
    coefficients = _lists(_spelt(batch.coefficients, '"{}",'.format), batch.lengths)
    monomials = _lists(names, batch.lengths * batch.sites)
    return ",\n".join(
        f'{{"sites":{sites},"coefficients":[{numbers}],"monomials":[{indices}]}}'
        for sites, numbers, indices in zip(
            batch.sites.tolist(), coefficients, monomials, strict=True
        )
    )


def _spelt(numbers: Ints, spell: Callable[[int], str]) -> Ints:
    """Return each number's text, in bytes padded with zeros. Few are distinct, so spell those."""
    is_small = numbers.dtype in (np.uint8, np.uint16)
    distinct = np.flatnonzero(np.bincount(numbers.ravel())) if is_small else np.unique(numbers)
    texts = np.array([*map(spell, distinct.tolist())], bytes)
    if not is_small:
        return texts.take(np.searchsorted(distinct, numbers))
    table = np.zeros(1 << 16, texts.dtype)
    table[distinct] = texts
    return table.take(numbers)


def _lists(cells: Ints, lengths: Ints) -> list[str]:
    """Join runs of cells, each of which ends in a comma, and leave out each run's last comma."""
    return [x[:-1] for x in _text(np.insert(cells, np.cumsum(lengths), b"\n")).split("\n")[:-1]]


def _text(cells: Ints) -> str:
    return str(cells.tobytes().translate(None, b"\0"), "ascii")


class Reader:
    """Packs each term and weight as the parser meets it, so that none stays a Python object."""

    def __init__(self) -> None:
        self.edges: dict[int, bytearray] = defaultdict(bytearray)
        self.numbers: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self.shapes, self.monomials = array("q"), array("I")
        self.coefficients: list[int] = []
        self.fault: Exception | None = None

    def absorb(self, entry: dict[str, Any]) -> dict[str, Any] | None:
        """Take in a term or a weight, and hand any other object back."""
        try:
            if "edges" in entry and "weight" in entry:
                order = len(entry["edges"])
                self.edges[order].extend(itertools.chain.from_iterable(entry["edges"]))
                self.numbers[order].extend((entry["weight"], entry["automorphisms"]))
            elif "coefficients" in entry:
                self.shapes.extend((entry["sites"], len(entry["coefficients"])))
                self.coefficients.extend(int(str(x)) for x in entry["coefficients"])
                self.monomials.extend(entry["monomials"])
            else:
                return entry
        except FAULTS as fault:  # A newer format may differ here, and its version must be read.
            self.fault = fault
        return None

    def series(self, theory: Theory, document: dict[str, Any]) -> Series:
        """Return the series, once the whole document has been parsed."""
        if self.fault:
            raise self.fault
        order = document["order"]
        sites = Sites.of(theory, order)
        if not 0 <= order <= max_order(theory) or max(self.edges, default=0) > order:
            raise ValueError(f"order {order} does not fit its terms")
        table = np.zeros((1 + len(document["site_powers"]), sites.width), np.int8)
        for row, powers in zip(table[1:], document["site_powers"], strict=True):
            row[: max(map(len, sites.variables))] = powers
        size, length = np.array(self.shapes, np.int64).reshape(-1, 2).T
        if (size < 1).any() or sum(map(int, size * length)) != len(self.monomials):
            raise ValueError("a weight has the wrong number of monomials")
        codes = np.arange(1, len(table), dtype=np.min_scalar_type(len(table)))
        codes = codes[np.frombuffer(self.monomials, np.uintc)]
        coefficients = narrowed(np.array(self.coefficients, object))
        weights, orders = Weights(sites, Polynomials(size, length, codes, coefficients, table)), {}
        for k in range(1, order + 1):
            weight, automorphisms = np.array(self.numbers[k], np.int64).reshape(-1, 2).T
            if ((weight < 0) | (weight >= len(size))).any():
                raise ValueError(f"a term of order {k} names a weight that is not there")
            edges = np.frombuffer(self.edges[k], np.uint8).reshape(len(weight), k, 2)
            orders[k] = PackedTerms(weights, Rows(weight, edges, automorphisms))
        return Series(theory, order, True, orders.__getitem__)
