"""From a table to its segments: the fit, the choice of their number, and how far they can be trusted."""
