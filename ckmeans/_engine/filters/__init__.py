"""Filters, which skip a centre only when they have proved that it is not the nearest."""
