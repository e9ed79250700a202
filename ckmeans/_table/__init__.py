"""Tables: reading and writing files, and choosing and scaling columns."""
