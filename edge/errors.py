"""The error that commands show to users without a traceback."""


class RadarEdgeError(Exception):
    """A problem that the user can fix. Its message names the cause and the remedy."""
