"""Scores of a model's counts against labels."""
