"""Fits with many clusters: a hierarchical start, assignment by regions, and rounds of local moves."""
