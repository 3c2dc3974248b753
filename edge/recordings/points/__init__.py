"""Point clouds from TI's firmware: its packets, its configs, and the files that people save them in."""
