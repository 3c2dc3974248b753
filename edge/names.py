"""Names that people type: of groups, sensors and classes. Those that look alike are one name."""

import unicodedata


def tidy_name(name: str) -> str:
    """The name in Unicode's NFKC form, with each run of any kind of space made one plain space."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode form."""
    return tidy_name(name).casefold()
