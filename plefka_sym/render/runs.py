"""Plots of a solver's run."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from plefka_sym.solvers.search import History


def plot_history(history: History, ax: Axes | None = None) -> Axes:
    """Draw the residual against the iteration, and return the Axes."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots()
    ax.semilogy(range(1, len(history) + 1), [max(x, 1e-17) for x in history.residuals], ".-")
    ax.set(xlabel="iteration", ylabel="undamped residual")
    return ax
