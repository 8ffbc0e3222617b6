"""Recovery of curves from sparse or noisy visits."""
