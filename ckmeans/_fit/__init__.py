"""Compiled fits over the core: starts, the swap search, restarts, mini-batches, and the bindings."""
