"""Counting networks, their losses and their fitting."""
