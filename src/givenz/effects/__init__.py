"""The size of an effect, its shape, and the checks behind it."""
