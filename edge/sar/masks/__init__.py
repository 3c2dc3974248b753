"""What to keep out of a scan: a mask of the user's, or the land within a built-in coastline."""
