"""The functions that answer one question in one call."""
