"""site.yaml: its settings, how it is read, and how changes are followed."""
