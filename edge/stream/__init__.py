"""Messages and sockets."""

from edge.stream.messages import CountMessage, RdiMessage
from edge.stream.sender import StepSender
from edge.stream.subscriber import Subscriber

__all__ = ["CountMessage", "RdiMessage", "StepSender", "Subscriber"]
