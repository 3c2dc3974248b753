"""Fine-tuning a detector on counts, and the test that the result must pass."""
