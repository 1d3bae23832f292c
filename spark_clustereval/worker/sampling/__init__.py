"""Seeded samples of rows that can be drawn one partition at a time."""
