"""The validated rows of one hypothesis, and how they were sampled."""
