"""CSV files, as people type them and spreadsheets save them."""

import csv
import difflib
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.files import atomic_file

MAX_TABLE_BYTES = 64 * 2**20
_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50
_END = "end"
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# Thousands are plain when a space parts them, or when another mark follows: 1 250, 1,250.5 and 1.250,5.
_GROUPED = re.compile(
    r"(?=.*\s|.*[.,].*[.,])[1-9][0-9]{0,2}([.,\s])[0-9]{3}(\1[0-9]{3}){0,3}((?!\1)[.,][0-9]+)?"
)
# A spreadsheet runs text that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Row:
    """Empty cells, and columns that the file lacks, read as None. `where` names the row in a message.

    `decimal_mark` is the one that the file's numbers use, or "" if they leave it open.
    """

    cells: Mapping[str, str]
    where: str
    decimal_mark: str = "."

    def text(self, column: str) -> str | None:
        cell = self.cells.get(column, "")
        return (cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell) or None

    def number(self, column: str) -> float | None:
        if (text := self.text(column)) is None:
            return None
        if column.endswith("_s"):
            text = text.removesuffix("s").rstrip()
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped[1], "").replace(",", "."))
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise RadarEdgeError(f"{self.where}: {column} is {self.text(column)!r}. Write a plain number.")
        if _MAYBE_THOUSANDS.fullmatch(text) and text[-4] != self.decimal_mark:
            raise RadarEdgeError(
                f"{self.where}: {column} is {text!r}, which could mean {value:g} or {value * 1000:.0f}. "
                f"Write {text}0 for the first, or leave out the thousands separator."
            )
        return value

    def whole_number(self, column: str) -> int | None:
        if (value := self.number(column)) is None:
            return None
        if not value.is_integer():
            raise RadarEdgeError(f"{self.where}: {column} is {self.text(column)!r}. Write a whole number.")
        return int(value)


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows under the header, which is the first line that names every `required` column.

    Column names match in any case and order; other columns are ignored. Empty rows and # lines are skipped.
    """
    text = _read_text(path)
    separator, header_line, header = _find_header(path, text, required)
    if missing := [name for name in required if name not in header]:
        raise RadarEdgeError(
            f"{path} has no column named {' or '.join(missing)}. It needs a header line: {','.join(required)}"
        )
    _check_header(f"{path} line {header_line}", header, [*required, *optional])
    found = []
    *records, (last_line, last) = _records(path, f"{text}\n{_END}", separator)
    if last != [_END]:  # or the rows after it would silently become one cell
        raise RadarEdgeError(
            f"{path} line {last_line} opens a quote that is never closed. Close or remove it."
        )
    for line, cells in records:
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        if line <= header_line or is_comment or _names(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise RadarEdgeError(
                f"{path} line {line} has more cells than the header's {len(header)}. "
                f"Put quotes around any value that holds {separator!r}."
            )
        named = {
            name: cell for name, cell in zip(header, cells, strict=False) if name in (*required, *optional)
        }
        if any(named.values()):
            found.append((named, f"{path} line {line}"))
    mark = _decimal_mark((cell for cells, _ in found for cell in cells.values()), separator)
    return [Row(cells, where, mark) for cells, where in found]


def header_of(path: Path, known: Sequence[str]) -> list[str]:
    """The column names, as `read_table` spells them, of the first line that names the most of `known`."""
    return _find_header(path, _read_text(path), known)[2]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Atomically, and so that a spreadsheet shows text as text. None leaves a cell empty."""
    with atomic_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def as_text(cell: str) -> str:
    """`Row.text` undoes this."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise RadarEdgeError(
            f"{path} {'is not a file' if path.exists() else 'does not exist'}. Give a CSV file."
        )
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise RadarEdgeError(
            f"{path} is over {MAX_TABLE_BYTES // 2**20} MiB, the limit for a table. Split it."
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RadarEdgeError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error


def _records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its line number and without the empty cells at its end."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise RadarEdgeError(f"{path} line {line}: {error}. Look for a quote that is not closed.") from error


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    start = text[: csv.field_size_limit()]
    candidates = [
        (separator, line, _names(cells))
        for separator in _SEPARATORS
        for line, cells in islice(_records(path, start, separator), _MAX_TITLE_ROWS)
    ]
    if not candidates:
        raise RadarEdgeError(f"{path} is empty. It needs a header line: {','.join(required)}")
    return min(candidates, key=lambda found: (len({*required} - {*found[2]}), found[1]))


def _names(cells: Sequence[str]) -> list[str]:
    """Start (s) and start-s both become start_s."""
    return ["_".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in cells]


def _check_header(where: str, header: Sequence[str], known: Sequence[str]) -> None:
    for name in known:
        if header.count(name) > 1:
            raise RadarEdgeError(f"{where} has two columns named {name}. Remove or rename one.")
    # Ignoring a misspelt column would silently change what the rows mean.
    absent = {name.removesuffix("_s").replace("_", ""): name for name in known if name not in header}
    for name in (name for name in header if name and name not in known):
        for stem in (name.replace("_", ""), name.partition("_")[0]):
            if close := difflib.get_close_matches(stem, absent, n=1, cutoff=0.8):
                raise RadarEdgeError(
                    f"{where} has a column {name!r}. Name it {absent[close[0]]} if that is what it holds, "
                    "or else give it a name that is less alike."
                )


def _decimal_mark(cells: Iterable[str], separator: str) -> str:
    if separator == ",":
        return "."
    plain = "".join(
        cell for cell in cells if _NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
    )
    marks = [mark for mark in ".," if mark in plain]
    return marks[0] if len(marks) == 1 else ""
