"""Seeded samples of rows that can be drawn one partition at a time.

Each row has a priority: a seeded uniform number divided by the row's weight. A sample is the rows
of lowest priority. A row's chance is its probability of being drawn, and a drawn row stands for its
weight divided by its chance.
"""
