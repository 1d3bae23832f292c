"""Scores with labels: the cluster-by-class cells and what is read off them."""
