"""Point clouds like those of TI's firmware, drawn directly from the rooms and people, with no echoes."""
