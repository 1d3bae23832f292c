"""Storing runs, finding their baselines, and judging their gates."""
