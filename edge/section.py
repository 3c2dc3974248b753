"""The base of each part of a settings file."""

from pydantic import BaseModel, ConfigDict, model_validator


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
