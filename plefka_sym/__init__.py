"""Exact Plefka expansions, their diagrams, and the equations that follow."""
