"""CSV files, as people type them and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.files import atomic_file

MAX_TABLE_BYTES = 64 * 2**20
_MAX_TITLE_ROWS = 50
_SNIFFED_CHARACTERS = 4000
_LOCALES = {".": "en", ",": "de"}  # by decimal mark
# A spreadsheet runs text that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Header:
    """`line` is where it ends, from 1. In `names`, "Start (s)" and "start-s" are both spelt start_s."""

    separator: str
    line: int
    names: list[str]


@dataclass(frozen=True)
class Row:
    """Empty cells, and columns that the file lacks, read as None. `where` names the row in a message.

    `decimal_mark` is the one that the file's numbers use, or None if they leave it open.
    """

    cells: Mapping[str, str]
    where: str
    decimal_mark: str | None = "."

    def text(self, column: str) -> str | None:
        cell = self.cells.get(column, "")
        return (cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell) or None

    def number(self, column: str) -> float | None:
        if (text := self.text(column)) is None:
            return None
        digits = text.removesuffix("s").rstrip() if column.endswith("_s") else text
        if not (values := sorted(set(_readings(digits).values()), key=abs)):
            raise RadarEdgeError(f"{self.where}: {column} is {text!r}. Write a plain number.")
        if len(values) > 1 and not (self.decimal_mark and self.decimal_mark in digits):
            raise RadarEdgeError(
                f"{self.where}: {column} is {text!r}, which could mean {values[0]:g} or {values[1]:g}. "
                f"Write {digits}0 for the first, or leave out the thousands separator."
            )
        return values[0]

    def whole_number(self, column: str) -> int | None:
        if (value := self.number(column)) is not None and not value.is_integer():
            raise RadarEdgeError(f"{self.where}: {column} is {self.text(column)!r}. Write a whole number.")
        return None if value is None else int(value)


def find_header(path: Path, known: Sequence[str]) -> Header:
    """The first line that names the most of `known`. Only the start of the file is read."""
    if not path.is_file():
        raise RadarEdgeError(f"{path} is not a file. Check the path, and give a CSV file.")
    lines = _read_lines(path, csv.field_size_limit())
    reader = csv.reader(lines, delimiter=(separator := _separator(lines, known)), skipinitialspace=True)
    rows = islice(filter(any, reader), _MAX_TITLE_ROWS + 1)
    if not (candidates := [Header(separator, reader.line_num, _names(cells)) for cells in rows]):
        raise RadarEdgeError(f"{path} is empty. It needs a header line, and rows under it.")
    return max(candidates, key=lambda header: len({*known} & {*header.names}))


def header_of(path: Path, known: Sequence[str]) -> list[str]:
    return find_header(path, known).names


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows under the header. Other columns, empty rows, # lines and repeated headers are skipped."""
    header, known = find_header(path, required), {*required, *optional}
    if missing := [name for name in required if name not in header.names]:
        raise RadarEdgeError(
            f"{path} has no column named {' or '.join(missing)}. It needs a header line: {','.join(required)}"
        )
    if twice := [name for name in known if header.names.count(name) > 1]:
        raise RadarEdgeError(f"{path} has two columns named {twice[0]}. Remove or rename one.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise RadarEdgeError(f"{path} is over {MAX_TABLE_BYTES >> 20} MiB, the limit for a table. Split it.")
    lines = _read_lines(path)[header.line :]
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    found, where = {}, f"{path} line {header.line + 1}"
    try:
        for record in reader:
            cells = [cell.strip() for cell in record] or [""]
            if any(cells[len(header.names) :]):
                raise csv.Error(f"it has more cells than the header's {len(header.names)}")
            named = {name: cell for name, cell in zip(header.names, cells, strict=False) if name in known}
            is_comment = cells[0].startswith("#") and not any(cells[1:])
            if any(named.values()) and not is_comment and _names(cells) != header.names:
                found[where] = named
            where = f"{path} line {header.line + reader.line_num + 1}"
    except csv.Error as error:
        raise RadarEdgeError(
            f"{where}: {error}. Put quotes around any value that holds {header.separator!r}, and close them."
        ) from error
    mark = decimal_mark((cell for cells in found.values() for cell in cells.values()), header.separator)
    return [Row(cells, where, mark) for where, cells in found.items()]


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark that these cells prove: 0,5 shows a decimal comma, and 1,250 shows nothing."""
    if separator == ",":
        return "."
    marks = {mark for readings in map(_readings, set(cells)) if len(readings) == 1 for mark in readings}
    return marks.pop() if len(marks) == 1 else None


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], public: bool = False
) -> None:
    """Write atomically, and so that a spreadsheet shows text as text. None leaves a cell empty."""
    with atomic_file(path, public) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell as a formula. `Row.text` undoes this."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _separator(lines: Sequence[str], known: Sequence[str]) -> str:
    """By CleverCSV. It starts at the first line with two known names, as a long title could mislead it."""
    from clevercsv import Sniffer  # slow to load

    table = dropwhile(lambda line: len({*known} & {*re.findall(r"\w+", line.casefold())}) < 2, lines)
    sample = "".join(list(table) or lines)[:_SNIFFED_CHARACTERS].replace("\0", "")
    return getattr(Sniffer().sniff(sample, list(",;\t|")), "delimiter", "") or ","


def _read_lines(path: Path, characters: int = -1) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return io.StringIO(file.read(characters)).readlines()
    except UnicodeDecodeError as error:
        raise RadarEdgeError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error


def _names(cells: Sequence[str]) -> list[str]:
    names = ["_".join(re.findall(r"[^\W_]+", cell.casefold())) or cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _readings(text: str) -> dict[str, float]:
    """The number that `text` means with each decimal mark under which it is well formed."""
    from babel.numbers import parse_decimal  # slow to load

    text, readings = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", text.removeprefix("+")), {}  # as in 1 250
    if re.fullmatch(r"-?[\d.,]{1,40}([eE][+-]?\d{1,2})?", text):
        for mark, locale in _LOCALES.items():
            with suppress(ValueError, ArithmeticError):
                readings[mark] = float(parse_decimal(text, locale, strict=True))
    return readings
