"""Matplotlib figures, drawn from small tables on the driver."""
