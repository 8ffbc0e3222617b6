"""Results in plain words. None says that one thing causes another, or has no effect."""
