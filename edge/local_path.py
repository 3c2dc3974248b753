"""A path in a settings file, which is relative to that file."""

import os.path
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    # Path.expanduser raises for an unknown user; this leaves the path to be reported as missing.
    return Path((info.context or {}).get("folder", ""), os.path.expanduser(path))  # noqa: PTH111


LocalPath = Annotated[Path, AfterValidator(beside_the_file)]
