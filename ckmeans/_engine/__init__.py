"""The native engine: threads, vector kernels, pruning and seeding. See docs/architecture.md."""
