"""The network that locates people, and its training."""
