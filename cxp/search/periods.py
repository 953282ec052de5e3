"""The time that a query names. People are loose about time, so each period is generous."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

Period = tuple[datetime, datetime]

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_DAY = timedelta(days=1)

_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_DATE = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>20\d\d)"
_MAYBE_YEAR = rf"(?:,? ?{_YEAR})?"
_UNIT = f"(?P<unit>{'|'.join(_DAYS)})s?"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"

Said = dict[str, str]


def named(text: str, now: datetime) -> tuple[Period | None, str]:
    """The first period that `text` names, and the words that name it."""
    for pattern, read in _FORMS.items():
        if found := re.search(rf"\b(?P<since>since )?(?:{pattern})\b", text, re.IGNORECASE):
            said = {key: value.casefold() for key, value in found.groupdict().items() if value}
            try:
                start, end = read(said, now)
            except (ValueError, OverflowError, KeyError):  # 31 June, or 999 years ago
                continue
            return (start, now if "since" in said else end), found[0]
    return None, ""


def _calendar(said: Said, now: datetime) -> Period:
    if "month" not in said:
        start = datetime(int(said["year"]), 1, 1, tzinfo=UTC)
        return start, start.replace(year=start.year + 1)
    month = int(said["month"]) if said["month"].isdigit() else _MONTHS.index(said["month"]) + 1
    day = int(said.get("day", 1))
    year = int(said.get("year", now.year - ((month, day) > (now.month, now.day))))
    start = datetime(year, month, day, tzinfo=UTC)
    if "day" in said:
        return _around(start)
    return start, (start + 31 * _DAY).replace(day=1)


def _weekday(said: Said, now: datetime) -> Period:
    days = (now.weekday() - _WEEKDAYS.index(said["weekday"])) % 7 or 7
    return _around(now.replace(hour=0, minute=0, second=0) - days * _DAY)


def _around(midnight: datetime) -> Period:
    """That day, in whichever time zone."""
    return midnight - _DAY / 2, midnight + _DAY * 1.5


def _ago(said: Said, now: datetime) -> Period:
    unit, count = _DAY * _DAYS[said["unit"]], _count(said)
    return now - unit * (count + 1), now - unit * max(count - 1, 0)


def _past(said: Said, now: datetime) -> Period:
    previous = "last" in said and "count" not in said
    return now - _DAY * _DAYS[said["unit"]] * (2 if previous else _count(said)), now


def _count(said: Said) -> int:
    count = said.get("count", "1")
    return _COUNTS.get(count) or int(count)


_FORMS: dict[str, Callable[[Said, datetime], Period]] = {
    rf"(?:on |(?<=since )){_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)": _calendar,
    rf"(?:on )?{_DATE} {_MONTH},? ?{_YEAR}": _calendar,
    rf"(?:on |(?<=since )){_DATE} {_MONTH}": _calendar,
    rf"{_MONTH} {_DATE}{_MAYBE_YEAR}": _calendar,
    rf"(?:in )?{_MONTH},? {_YEAR}": _calendar,
    rf"(?:in |last |during |from |(?<=since )){_MONTH}": _calendar,
    rf"(?:in |during |(?<=since )){_YEAR}": _calendar,
    rf"(?:on |last |(?<=since ))(?P<weekday>{'|'.join(_WEEKDAYS)})": _weekday,
    rf"{_COUNT} {_UNIT} ago": _ago,
    rf"(?:this|past|(?P<last>last)) (?:{_COUNT} )?{_UNIT}": _past,
    "today|this morning": lambda _, now: (now - _DAY, now),
    "yesterday|last night": lambda _, now: (now - 2 * _DAY, now),
    "recently|lately": lambda _, now: (now - 31 * _DAY, now),
}
