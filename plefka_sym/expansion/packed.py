"""The product of integer arrays that keeps every weight exact."""

from plefka_sym.weights.dyson.packed import exact_product

__all__ = ["exact_product"]
