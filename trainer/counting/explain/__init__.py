"""SHAP maps that show why a model gave a count."""
