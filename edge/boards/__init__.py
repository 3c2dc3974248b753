"""Live boards: one driver a board, each beside its emulator."""

from edge.boards.live import LiveBoard, board_profile, open_board
from edge.boards.settings import BoardSettings

__all__ = ["BoardSettings", "LiveBoard", "board_profile", "open_board"]
