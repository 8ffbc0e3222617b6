"""Simulation studies of level and power, run as cached Snakemake jobs."""
