"""Scored pairs of items: their components, thresholds, weak links and suspect clusters."""
