"""Recordings and configs of Infineon's boards."""
