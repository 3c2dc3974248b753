"""The model input, and the count over time."""
