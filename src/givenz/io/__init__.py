"""Reading of files and data frames into typed variables, joined by subject."""
