"""Checks of users' input, and the datasets that hold it."""
