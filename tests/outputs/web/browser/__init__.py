"""The page in a real browser. Being a package lets its tests share one Chromium."""
