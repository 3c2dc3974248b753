"""From a scene to detections: brightness, spacing, tiles, merged boxes and familiarity."""
