"""What `train`, `calibrate` and `retrain` do."""
