"""Checks of users' input, and the datasets that hold it. `opening.open_dataset` is the way in."""
