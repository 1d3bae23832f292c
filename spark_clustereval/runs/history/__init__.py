"""The earlier runs of a dataset: finding them, and measuring a new run from them."""
