"""The scores with labels, as formulas that serve one clustering or many at once."""
