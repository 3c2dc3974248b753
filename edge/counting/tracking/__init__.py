"""From the detector's maps to people: detections, tracks and their places on the floor."""
