"""Where a diagram's vertices and edges go: each block alone, then joined at the cut vertices."""

from plefka_sym.render.layout.geometry import Layout
from plefka_sym.render.layout.joining import CLEARANCE, layout

__all__ = ["CLEARANCE", "Layout", "layout"]
