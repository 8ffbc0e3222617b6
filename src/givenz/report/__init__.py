"""From results to figures, HTML, PDF and CSV."""
