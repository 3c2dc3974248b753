"""A scan's files: JSON, GeoJSON, heat map, picture and metrics."""
