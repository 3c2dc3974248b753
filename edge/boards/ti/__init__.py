"""Drivers for TI's boards, each beside its emulator."""
