"""Rows of features as NumPy blocks of bounded size."""
