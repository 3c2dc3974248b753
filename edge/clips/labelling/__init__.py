"""Labels that users type or import: what the `label` and `erase` commands do."""
