"""Spin families, the U operator, exact weights, the Expansion and its TAP equations."""
