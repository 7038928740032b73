"""The usual weights of aligned sequences: a group of near copies counts as one."""

from __future__ import annotations

import numpy as np

from plefka_sym.arrays import Array

IDENTITY = 0.8
"""Sequences that agree in this share of their columns are near copies (Morcos et al. 2011)."""
_PAIRS_AT_ONCE = 1 << 15
"""Their distances stay in the processor's cache while the columns are added up."""


def similarity_weights(codes: Array) -> Array:
    """Return one over the number of each row's near copies, itself included.

    Each bit of the codes is packed on its own, so that one operation compares 64 columns.
    """
    count, length = codes.shape
    padded = np.pad(codes, ((0, 0), (0, -length % 64)))
    bits = [padded >> n & 1 for n in range(max(int(codes.max()).bit_length(), 1))]
    words = np.packbits(bits, axis=-1).view(np.uint64).transpose(2, 0, 1).copy()
    copies, start, allowed = np.zeros(count), 0, int((1 - IDENTITY) * length + 1e-9)
    while start < count:
        stop = min(start + max(_PAIRS_AT_ONCE // (count - start), 1), count)
        distances = np.zeros((stop - start, count - start), np.uint16)
        for first, *others in words:
            differs = first[start:stop, None] ^ first[start:]
            for plane in others:
                differs |= plane[start:stop, None] ^ plane[start:]
            distances += np.bitwise_count(differs)
        is_near = distances <= allowed
        copies[start:stop] += is_near.sum(axis=1)
        copies[stop:] += is_near[:, stop - start :].sum(axis=0)
        start = stop
    return 1 / copies
