"""SAR scenes: readers, scan and overlay."""
