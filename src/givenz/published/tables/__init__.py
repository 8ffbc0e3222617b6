"""Geenens' tests of a two-way table."""
