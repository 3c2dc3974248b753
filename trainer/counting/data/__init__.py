"""The examples that counting models are trained on."""
