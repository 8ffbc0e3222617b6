"""Ridge regression on functions of the controls."""
