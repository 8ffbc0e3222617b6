"""Many candidates against one response."""
