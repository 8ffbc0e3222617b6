"""The calibrated tests: statistics, their null distributions and p-values."""
