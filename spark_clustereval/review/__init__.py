"""Samples for a person to judge, the sheets that hold them, and what their answers show."""
