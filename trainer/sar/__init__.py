"""Bayesian CNNs for SAR scenes: networks, training, export and feedback."""
