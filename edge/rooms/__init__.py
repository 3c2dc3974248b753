"""From each sensor's people to a room's: geometry, fusion of sensors, zones and doors."""
