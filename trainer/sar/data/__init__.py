"""Labelled SAR images in memory, and augmented crops of them."""
