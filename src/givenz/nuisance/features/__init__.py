"""Scaled coordinates, and kernel features of them."""
