"""The Bayesian networks, their losses and their export."""
