"""Live boards, each beside its emulator."""
