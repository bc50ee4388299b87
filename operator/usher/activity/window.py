"""The span of time that a graph covers, both ends included. Pure."""

from datetime import UTC, date, datetime, time
from typing import NamedTuple

from usher.api import times


class Window(NamedTuple):
    since: datetime
    until: datetime

    def holds(self, moment: datetime) -> bool:
        return self.since <= moment <= self.until


def parse(since: str, until: str | None, now: datetime) -> Window:
    window = Window(_moment(since, time.min, now), _moment(until, time.max, now) if until else now)
    if window.since > window.until:
        start, end = map(times.format_time, window)
        raise ValueError(f"The window is reversed: it starts at {start} and ends at {end}.")
    return window


def _moment(text: str, of_day: time, now: datetime) -> datetime:
    readings = (
        lambda: now - times.parse_duration(text),
        lambda: datetime.combine(date.fromisoformat(text), of_day, UTC),
        lambda: datetime.fromisoformat(text),
    )
    for read in readings:
        try:
            moment: datetime = read()  # type: ignore[no-untyped-call]
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        except (ValueError, OverflowError):
            continue
    raise ValueError(
        f'"{text}" is neither a duration (24h, 7d), a date (2027-01-08) nor a time (2027-01-08T16:00Z).'
    )
