"""Offline training with torch: counting, feedback and SAR, on one loop and one exporter."""
