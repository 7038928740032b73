"""The large-N limit, and the surviving cycles summed against the R-transform."""
