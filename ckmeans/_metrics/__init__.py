"""Indices for anyone's labels."""
