"""The test of a two-way table within blocks."""
