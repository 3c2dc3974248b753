"""Tells frames that can be counted from those that cannot."""

FAULTS = ("not_finite", "constant", "repeated", "saturated", "interference", "covered")
