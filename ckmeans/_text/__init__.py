"""Texts: their vectors from a sentence model, and the words that tell their groups apart."""
