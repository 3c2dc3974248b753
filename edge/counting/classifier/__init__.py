"""Models that name a count for the whole room and locate nobody: recipes `grid-2` and `raw-1`."""
