"""The package's version, kept low so that every layer can read it."""

__version__ = "0.1.0"
