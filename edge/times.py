"""Reads dates and times as users write them, with dateutil. Ambiguous ones are refused, never guessed."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser, tz

from edge.errors import RadarEdgeError

DateOrder = Literal["dmy", "mdy"]

_MAX_LETTERS = 64
_YEAR_LAST = re.compile(r"(?<![\d:/.-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
_RELATIVE = re.compile(r"(?:now ?)?([+-]?) ?(\d{1,6}(?:\.\d+)?) ?(s|min|m|h|d)( ago)?")
_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# Whatever a text leaves out is filled from these, so parsing with both shows what is missing.
_FILLERS = datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1)


class DateAlone(RadarEdgeError):
    """A date that has no time of day."""


@lru_cache(maxsize=32)
def zone_named(name: str | None) -> tzinfo:
    """The time zone with this name, in any letter case. By default, the machine's own."""
    if name is None or name.lower() == "local":
        return tz.tzlocal()
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if spelling := next((zone for zone in available_timezones() if zone.lower() == name.lower()), None):
        return ZoneInfo(spelling)
    raise RadarEdgeError(f"There is no time zone {name!r}. Name one like Europe/Berlin, or UTC.")


def format_utc(utc_s: float) -> str:
    return f"{datetime.fromtimestamp(utc_s, UTC):%Y-%m-%dT%H:%M:%SZ}"


def date_order_of(texts: Iterable[str]) -> DateOrder | None:
    """Whether day or month comes first, if a date such as 25/01/2027 shows it."""
    dates = [match for text in texts if (match := _YEAR_LAST.search(text[:_MAX_LETTERS]))]
    day_first, month_first = (any(int(date[part]) > 12 for date in dates) for part in (1, 3))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


@dataclass(frozen=True)
class TimeReader:
    """Turns text into UTC seconds. `zone` applies to times that have no offset."""

    zone: tzinfo
    date_order: DateOrder | None = None

    def typed(self, text: str, where: str) -> float:
        """Like `utc_s`, for the command line: it also takes now, -10m, +5m, or a time of today."""
        words = text.strip().lower()
        if words == "now":
            return time.time()
        if match := _RELATIVE.fullmatch(words):
            if bool(match[1]) == bool(match[4]):
                length = match[2] + match[3]
                raise RadarEdgeError(
                    f"{where}: {text!r} could be before or after now. Write -{length} or +{length}."
                )
            return time.time() + (1 if match[1] == "+" else -1) * float(match[2]) * _UNITS_S[match[3]]
        if re.fullmatch(r"\d{1,2}:[\d:.]+ ?([ap]m)? ?(z|utc)?", words):
            zone = UTC if words.endswith(("z", "utc")) else self.zone
            text = f"{datetime.now(zone):%Y-%m-%d} {text}"
        return self.utc_s(text, where)

    def utc_s(self, text: str, where: str) -> float:
        try:
            moment = self._parse(" ".join(text.split()))
            return (moment if moment.tzinfo else self._localise(moment)).timestamp()
        except RadarEdgeError as error:
            raise type(error)(f"{where}: {text[:_MAX_LETTERS]!r} {error}") from None
        except (ValueError, ArithmeticError, OSError) as error:
            raise RadarEdgeError(
                f"{where}: {text[:_MAX_LETTERS]!r} is not a date and time. Write it like 2027-01-31 14:05."
            ) from error

    def _parse(self, text: str) -> datetime:
        if len(text) > _MAX_LETTERS:
            raise ValueError(text)
        if re.fullmatch(r"\d{10}([.,]\d+)?|\d{13}", text):  # Unix seconds or milliseconds
            number = float(text.replace(",", "."))
            return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
        if days := re.match(r"[3-7]\d{4}([.,]\d+$|(?= \d+:))", text):  # a spreadsheet's days
            moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(float(days[0].replace(",", ".")) * 86400))
            text = f"{moment if days[1] else moment.date()}{text[days.end() :]}"
        # dateutil reads GMT+1 as POSIX does, an hour behind.
        text = re.sub(r" ?\b(UTC|GMT)(?=[+-]\d)", " ", _YEAR_LAST.sub(self._year_first, text.upper()))
        if text[13:14] == ":":
            with suppress(ValueError):  # a hundredth of dateutil's time, for what most counters write
                return datetime.fromisoformat(text)
        first, second = (parser.parse(text, default=filler, tzinfos=_offset_s) for filler in _FILLERS)
        if first.date() != second.date():
            raise RadarEdgeError("lacks the year, month or day. Write it like 2027-01-31 14:05.")
        if first != second:
            raise DateAlone("has no time of day. Write it like 2027-01-31 14:05.")
        return first

    def _year_first(self, date: re.Match[str]) -> str:
        """Rewrite the date as ISO, since dateutil silently swaps a day and month that do not fit."""
        first, second, year = int(date[1]), int(date[3]), int(date[4])
        order = self.date_order or date_order_of([date[0]]) or ("dmy" if date[2] == "." else None)
        if order is None and first != second and max(first, second) <= 12:
            raise RadarEdgeError(
                f"is ambiguous: it could be day {first} of month {second}, or day {second} of month {first}. "
                "Pass --date-order dmy or mdy."
            )
        day, month = (second, first) if order == "mdy" else (first, second)
        return f"{datetime(year + 2000 * (year < 100), month, day):%Y-%m-%d}"

    def _localise(self, moment: datetime) -> datetime:
        local = moment.replace(tzinfo=self.zone)
        if not tz.datetime_exists(local):
            raise RadarEdgeError("does not exist: the clocks skipped it. Check it and the --timezone.")
        if tz.datetime_ambiguous(local):
            offsets = " or ".join(f"{local.replace(fold=fold):%z}" for fold in (0, 1))
            raise RadarEdgeError(
                f"is ambiguous: the clocks went back, so it came twice. Add {offsets} to it."
            )
        return local


def _offset_s(name: str | None, offset_s: int | None) -> int | None:
    if name and offset_s is None:
        raise RadarEdgeError(
            f"is ambiguous: abbreviations such as {name} name several zones. "
            "Write an offset such as +01:00, or leave it out and pass --timezone."
        )
    return offset_s
