"""The per-row work of finding k, compiled. Arguments are trusted: C-ordered, finite, and with every label in range."""
