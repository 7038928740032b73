"""What the solvers need to know about one site."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Prior(ABC):
    """A measure P(dx) on one site. A subclass needs only :meth:`tilted`."""

    @abstractmethod
    def tilted(self, a: Array, b: Array, order: int = 2) -> Array:
        """Return log z and the cumulants of P(dx) exp(−a x²/2 + b x) / z.

        ``a`` and ``b`` broadcast, with sites along the last axis. Row 0 of the result is log z,
        and row n is the n-th cumulant, up to ``order``.
        """
