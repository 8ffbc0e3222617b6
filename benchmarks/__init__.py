"""Times givenz beside its peers: python -m benchmarks --help."""
