"""YAML into a pydantic model, with messages that name the line, the key and the remedy."""

import difflib
import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from edge.errors import RadarEdgeError

MAX_BYTES = 1_000_000
MAX_DEPTH = 16
MAX_VALUES = 100_000

Settings = TypeVar("Settings", bound=BaseModel)
Location = tuple[str | int, ...]

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def load_settings(path: Path, kind: type[Settings]) -> Settings:
    """Relative paths in the file are relative to its folder."""
    if not path.is_file():
        raise RadarEdgeError(f"{path} is not a file. Check the path; docs/configuration.md has an example.")
    if path.stat().st_size > MAX_BYTES:
        raise RadarEdgeError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a config.")
    document = _Document(path)
    try:
        return kind.model_validate(document.read(), context={"folder": path.absolute().parent})
    except ValidationError as error:
        # A misspelt key explains a missing one, so it comes first.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise RadarEdgeError(document.explain(problem, kind)) from None  # the cause may hold a password


class _Document:
    """Scalars stay text for pydantic to convert: YAML would read the name `no` as false, and `010` as 8."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Location, int] = {}

    def read(self) -> object:
        try:
            root = yaml.compose(self._path.read_bytes(), yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise RadarEdgeError(
                f"{self._path} line {line} is not valid YAML: {error.problem}. "
                "Indent with spaces, and put text with special characters in single quotes."
            ) from None
        except yaml.YAMLError:
            raise RadarEdgeError(f"{self._path} is not UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise RadarEdgeError(f"{self._path} nests deeper than {MAX_DEPTH} levels.") from None
        if not isinstance(root, yaml.MappingNode):
            raise RadarEdgeError(f"{self._path} holds no settings. docs/configuration.md has an example.")
        return self._convert(root, ())

    def explain(self, problem: ErrorDetails, kind: type[BaseModel]) -> str:
        location: Location = ()
        # pydantic adds steps of its own, such as a union's tag.
        for step in problem["loc"][: -1 if problem["type"] == "missing" else None]:
            if (*location, step) in self._lines:
                location = (*location, step)
        where = (
            f"{self._path} line {self._lines[location]}: {'.'.join(map(str, location))}"
            if location
            else self._path
        )
        if problem["type"] == "extra_forbidden":
            schema = kind.model_json_schema()
            known = {
                key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())
            }
            key = str(location[-1])
            close = difflib.get_close_matches(key.lower(), known - {key}, n=1)
            hint = (
                "Check its indentation."
                if key in known
                else f"Did you mean {close[0]}?"
                if close
                else "Remove it."
            )
            return f"{where} is an unknown key. {hint}"
        if problem["type"] == "missing":
            return f"{where} lacks {problem['loc'][-1]}. Add it."
        if problem["type"] in ("model_type", "model_attributes_type", "dict_type"):
            return f"{where} needs indented `key: value` lines under it, with a plain space after each colon."
        return f"{where}: {problem['msg'].removeprefix('Value error, ')}"

    def _convert(self, node: yaml.Node, location: Location) -> object:
        # Aliases are counted as they expand, which stops a bomb.
        self._lines.setdefault(location, node.start_mark.line + 1)
        if len(location) > MAX_DEPTH or len(self._lines) > MAX_VALUES:
            raise RadarEdgeError(
                f"{self._path} passes the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values."
            )
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*location, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        return None if node.tag.endswith(":null") else self._text(node)

    def _text(self, node: yaml.Node) -> str:
        """In double quotes, a Windows path such as C:\\new\\table would get a line break and a tab."""
        if isinstance(node, yaml.ScalarNode) and node.style == '"' and _UNPRINTABLE.search(node.value):
            raise RadarEdgeError(
                f"{self._path} line {node.start_mark.line + 1} has a backslash in double quotes, which "
                "makes an unprintable character. Use single quotes."
            )
        return str(node.value)

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode) or key.value in values:
                raise RadarEdgeError(f"{self._path} line {line} repeats a key, or has one that is not text.")
            self._lines[(*location, self._text(key))] = line
            values[key.value] = self._convert(value, (*location, key.value))
        merged = values.pop("<<", None)
        return (merged if isinstance(merged, dict) else {}) | values
