"""Names that people type: of groups, sensors and classes. Those that look alike are one name."""

import unicodedata


def tidy_name(name: str) -> str:
    """With accents composed and plain single spaces, whichever system or web page it came from."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def name_key(name: str) -> str:
    return tidy_name(name).casefold()
