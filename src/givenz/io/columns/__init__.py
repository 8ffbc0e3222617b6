"""Conversion of raw columns to numbers, dates and categories. Only text is parsed."""
