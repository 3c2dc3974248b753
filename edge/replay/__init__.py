"""A recording through capture and the server, in one process."""
