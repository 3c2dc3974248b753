"""Changes that make more training examples from a few."""
