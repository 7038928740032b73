"""Formulas as text and LaTeX, and diagrams as pictures."""
