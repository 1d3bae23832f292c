"""The silhouette: its mean and its tables, by each of the methods in `features.plan.Route`."""
