"""radaredge's own recordings, in MCAP files."""
