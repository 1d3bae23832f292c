"""Scores without labels: the silhouette and the indices of dispersion."""
