"""Users' matrices in, results out."""
