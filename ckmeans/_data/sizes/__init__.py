"""Fits with limits on the sizes of clusters: their checks, their starts, and whole labels for weighted rows."""
