"""The compared methods, the papers' scenarios, and the simulation of one cell."""
