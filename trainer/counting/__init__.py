"""Training, scoring and calibrating counting models."""
