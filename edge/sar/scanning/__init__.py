"""From a scene to detections: brightness, spacing, tiles and merged boxes."""
