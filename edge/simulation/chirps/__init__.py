"""ADC frames, from the echoes of the rooms and people."""
