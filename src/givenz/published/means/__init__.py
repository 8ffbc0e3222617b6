"""Bian & Zhang's tests of a conditional mean."""
