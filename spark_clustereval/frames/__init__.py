"""Spark plumbing that knows no metric: columns, row policies, and running kernels."""
