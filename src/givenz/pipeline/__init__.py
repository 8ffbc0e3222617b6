"""From a config to cached steps, and from their results to the outputs."""
