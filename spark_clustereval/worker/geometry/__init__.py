"""The formulas: distances, cluster moments, dispersion and the silhouette."""
