"""Readers that turn files and data frames into typed columns: one module per format."""
