"""From a scene to detections: tiles, windows, masks and merged boxes."""
