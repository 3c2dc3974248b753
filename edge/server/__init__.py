"""From the wire to results."""
