"""A diagram's value on a dense matrix, a sparse one, or a lattice."""
