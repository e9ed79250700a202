"""From a table's own units, levels and blanks to the space in which its rows are clustered."""
