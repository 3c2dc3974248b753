"""Hours, days, weeks and months in the site's time zone, where a day may have 23 or 25 hours."""

from datetime import date, datetime, time, timedelta, tzinfo
from typing import Literal

from dateutil.relativedelta import relativedelta

CalendarUnit = Literal["day", "week", "month", "year"]


def midnight_utc_s(day: date, zone: tzinfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def day_of(utc_s: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(utc_s, zone).date()


def hour_start_utc_s(utc_s: float, zone: tzinfo) -> int:
    """When the local hour began. In some zones that is half past the hour in UTC."""
    local = datetime.fromtimestamp(int(utc_s), zone)
    return int(utc_s) - local.minute * 60 - local.second


def first_day(period: CalendarUnit, day: date) -> date:
    """The first day of the period that holds `day`. A week starts on Monday."""
    if period == "week":
        return day - timedelta(day.weekday())
    return day if period == "day" else day.replace(day=1, month=1 if period == "year" else day.month)


def period_utc_s(period: CalendarUnit, day: date, zone: tzinfo) -> tuple[int, int]:
    first = first_day(period, day)
    return midnight_utc_s(first, zone), midnight_utc_s(first + relativedelta(**{f"{period}s": 1}), zone)  # type: ignore[arg-type]
