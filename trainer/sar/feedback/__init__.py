"""Fine-tunes a SAR model on its own confident errors, and deploys it if it passes the gate."""
