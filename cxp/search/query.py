"""What a query asks for: its terms, its meaning, and the time that it names."""

import re
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from cxp.search import errors
from cxp.search.analysis import terms

MAX_CHARS = 50_000
_MAX_TERMS = 128
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_IN_MONTH = re.compile(
    rf"\b(?:(?:in|last|during|since|from) ({'|'.join(_MONTHS)})\b(?:,? (20\d\d))?"
    rf"|({'|'.join(_MONTHS)})(?: \d\d?)?,? (20\d\d))",
    re.IGNORECASE,
)
_RELATIVE = re.compile(
    r"\b(?:(today|yesterday)|(?:this|last|past) (\d{1,3} )?(day|week|month|year)s?"
    r"|(\d{1,3}|a|one|two|three|four|five|six) (day|week|month|year)s? ago)\b",
    re.IGNORECASE,
)


class Query(Struct, frozen=True):
    text: str  # what is embedded
    terms: list[str]
    is_error: bool
    period: tuple[datetime, datetime] | None
    asked: str = ""  # as it was given


def understand(text: str, now: datetime) -> Query:
    is_error = errors.is_pasted(text)
    period, rest = (None, text) if is_error else _period(text, now)
    meaning = errors.gist(text) if is_error else rest
    # The particulars stay as terms: they do no harm, and sometimes they are the same.
    found = terms(f"{meaning}\n{rest}")[:_MAX_TERMS]
    return Query(meaning.strip() or text, found, is_error, period, text)


def _period(text: str, now: datetime) -> tuple[tuple[datetime, datetime] | None, str]:
    for pattern, read in ((_IN_MONTH, _month), (_RELATIVE, _relative)):
        if found := pattern.search(text):
            return read(found, now), text[: found.start()] + text[found.end() :]
    return None, text


def _month(found: re.Match[str], now: datetime) -> tuple[datetime, datetime]:
    month = _MONTHS.index((found[1] or found[3]).casefold()) + 1
    year = int(found[2] or found[4] or now.year - (month > now.month))
    start = datetime(year, month, 1, tzinfo=UTC)
    since = found[0].lower().startswith("since")
    return start, now if since else (start + timedelta(days=31)).replace(day=1)


def _relative(found: re.Match[str], now: datetime) -> tuple[datetime, datetime]:
    """People are loose about time, so each period is generous."""
    if found[1]:
        return now - timedelta(days=1 if found[1].lower() == "today" else 2), now
    unit = timedelta(days=_DAYS[(found[3] or found[5]).casefold()])
    if found[4]:
        count = _COUNTS.get(found[4].casefold()) or int(found[4])
        return now - unit * (count + 1), now - unit * max(count - 1, 0)
    previous = found[0].lower().startswith("last") and not found[2]
    return now - unit * (2 if previous else int(found[2] or 1)), now
