"""Rooms and people, as ADC frames."""
