"""Questions put to one store."""
