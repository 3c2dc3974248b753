"""The capture and serve loops."""
