"""The evidence grid: RDIs or points on one range-azimuth grid, as the detector reads them."""
