"""Plots, words and the HTML page, from a fit's results."""
