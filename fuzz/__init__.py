"""Coverage-guided fuzzing of our parsers, with atheris: `python -m fuzz TARGET [libFuzzer flags]`."""
