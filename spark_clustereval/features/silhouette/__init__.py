"""The silhouette: choosing a strategy, and each way to compute it."""
