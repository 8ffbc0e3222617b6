"""The test of the conditional mean."""
