"""Scans SAR scenes with a Bayesian CNN: readers, the tiled scan, and its outputs."""

from edge.sar.readers import open_scene
from edge.sar.scanning.detector import SHIPPED_MODEL, Detector, Scan, load_sar_model
from edge.sar.scene import ReadOptions, Scene

__all__ = ["SHIPPED_MODEL", "Detector", "ReadOptions", "Scan", "Scene", "load_sar_model", "open_scene"]
