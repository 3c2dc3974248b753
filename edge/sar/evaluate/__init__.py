"""Scores a SAR model against labelled scenes or chips."""
