"""Drivers for Infineon's boards, each beside its emulator."""
