"""Scored pairs of items: their components, thresholds and weak links, and pairs to review."""
