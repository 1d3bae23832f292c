"""Ids that last from run to run, and the registry that remembers them."""
