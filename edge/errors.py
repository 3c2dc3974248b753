"""The one error that users see."""


class RadarEdgeError(Exception):
    """A fault that the user can mend. Its message names the cause and the remedy."""
