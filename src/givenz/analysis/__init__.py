"""From a config and typed tables to results. Nothing here reads or writes a file."""
