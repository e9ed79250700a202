"""Reduce a picture to a few colours."""
