"""Models, couplings, one iteration loop, and one file for each method."""
