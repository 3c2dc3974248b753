"""The web page, and the JSON API that it is built on."""

from edge.outputs.web.page import web_page

__all__ = ["web_page"]
