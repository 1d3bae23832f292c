"""The silhouette: its mean and its tables, by each route."""
