"""From a sensor's source to the wire."""
