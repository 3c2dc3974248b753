"""Labelled steps from recordings and logs, their split, and crowds made from them."""
