"""Quadrature and root search on whole arrays. Knows no physics.

These need NumPy alone: importing `scipy.optimize` takes longer than most predictions do, and its
elementwise searches use no slopes. A costly search for one number can call SciPy's ``brentq``.
"""
