"""Limits on the sizes of clusters: assignment as a transport problem, solved with a price for each cluster."""
