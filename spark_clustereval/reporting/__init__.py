"""Plots and the HTML page, drawn from bounded samples and aggregates."""
