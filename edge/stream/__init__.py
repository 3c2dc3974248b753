"""Messages and sockets."""

from edge.stream.messages import CountMessage, RdiMessage
from edge.stream.sender import RdiSender
from edge.stream.subscriber import Subscriber

__all__ = ["CountMessage", "RdiMessage", "RdiSender", "Subscriber"]
