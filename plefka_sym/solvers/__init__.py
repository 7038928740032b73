"""The exact, mean-field and sampling tiers, and the default that weighs them."""
