"""Small aids that know nothing of clustering."""
