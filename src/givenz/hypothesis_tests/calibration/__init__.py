"""From null distributions to p-values."""
