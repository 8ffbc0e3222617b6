"""Row selection, and validation of the columns that identify subjects."""
