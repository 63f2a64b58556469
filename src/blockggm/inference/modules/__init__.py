"""Overlapping modules, from the correlations and the edges together, and the prior they give."""
