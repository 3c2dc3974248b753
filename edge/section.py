"""The base of each part of a settings file, and paths that are relative to that file."""

import os.path
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    # Path.expanduser raises for an unknown user; this leaves the path to be reported as missing.
    return Path((info.context or {}).get("folder", ""), os.path.expanduser(path))  # noqa: PTH111


LocalPath = Annotated[Path, AfterValidator(beside_the_file)]


class Section(BaseModel):
    """An unknown key is an error, and a key with no value takes its default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, values: object) -> object:
        if not isinstance(values, dict):
            return {} if values is None else values
        return {
            key: value for key, value in values.items() if value is not None or key not in cls.model_fields
        }
