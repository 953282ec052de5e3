"""What was learnt when: one bar for each day, week, month or year, split by type."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import date, timedelta

from msgspec import Struct

from cxp.search.index import Tally

MAX_BARS = 36
_MIN_BARS = 12  # so that a young pool is not one huge bar
_DAY = timedelta(days=1)
# For each unit: the first day of the period that holds a day, and how a period is named.
_UNITS: dict[str, tuple[Callable[[date], date], str]] = {
    "day": (lambda day: day, "{0.day} {0:%b %Y}"),
    "week": (lambda day: day - day.weekday() * _DAY, "{0.day} {0:%b %Y}"),
    "month": (lambda day: day.replace(day=1), "{0:%b %Y}"),
    "year": (lambda day: day.replace(month=1, day=1), "{0.year}"),
}


class Bar(Struct, frozen=True):
    first: date
    last: date
    label: str
    types: Counter[str]


class Chart(Struct, frozen=True):
    unit: str
    bars: list[Bar]  # oldest first
    peak: int


def chart(tallies: Iterable[Tally]) -> Chart | None:
    """By the smallest unit that fits. None when nothing has a date."""
    days: dict[date, Counter[str]] = defaultdict(Counter)
    for tally in tallies:
        if tally.day and tally.day >= "1970":  # earlier is a placeholder, not a date
            days[date.fromisoformat(tally.day)][tally.type] += tally.memories
    if not days:
        return None
    for unit in _UNITS:
        bars = _empty_bars(unit, min(days), max(days))
        if bars[0].first <= min(days):
            break
    by_start, start_of = {bar.first: bar for bar in bars}, _UNITS[unit][0]
    for day, types in days.items():
        if bar := by_start.get(start_of(day)):
            bar.types.update(types)
    return Chart(unit, bars, max(bar.types.total() for bar in bars))


def _empty_bars(unit: str, earliest: date, last: date) -> list[Bar]:
    start_of, name = _UNITS[unit]
    bars: list[Bar] = []
    while len(bars) < (MAX_BARS if last >= earliest else _MIN_BARS):
        first = start_of(last)
        bars.append(Bar(first, last, name.format(first), Counter()))
        last = first - _DAY
    return bars[::-1]
