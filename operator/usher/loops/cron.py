"""When a schedule fires. Pure."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_MOST_COUNTED = 10_000  # counting runs on the event loop
_LEAP_YEAR = datetime(2028, 1, 1, tzinfo=UTC)
# Clocks never go back by more than this. cronsim works in wall time, where an hour may come twice.
_FOLD = timedelta(hours=2)


class ScheduleError(Exception):
    pass


@dataclass(frozen=True)
class Schedule:
    expression: str
    zone: ZoneInfo
    skips: bool = False  # a time that the clocks skip does not fire at all, as for a CronJob

    def after(self, moment: datetime) -> Iterator[datetime]:
        """The fires after `moment`, in order."""
        last = moment
        for fire in self._walk(moment, reverse=False):
            if fire > last:
                yield (last := fire)

    def up_to(self, moment: datetime) -> Iterator[datetime]:
        """The fires at or before `moment`, the latest first."""
        last = moment + timedelta(microseconds=1)
        earlier, current = (each.astimezone(self.zone).utcoffset() for each in (moment - _FOLD, moment))
        shifting = earlier != current
        for fire in self._walk(moment + (_FOLD if shifting else timedelta(seconds=1)), reverse=True):
            if fire < last:
                yield (last := fire)

    def count(self, after: datetime, before: datetime) -> int:
        fires = itertools.islice(self.after(after), _MOST_COUNTED)
        return sum(1 for _ in itertools.takewhile(lambda fire: fire < before, fires))

    def _walk(self, moment: datetime, *, reverse: bool) -> Iterator[datetime]:
        start = moment.replace(microsecond=0).astimezone(UTC if self.zone.key == "UTC" else self.zone)
        fires = CronSim(self.expression, start, reverse=reverse)
        for fire in fires:
            if not self.skips or (fire.hour in fires.hours and fire.minute in fires.minutes):
                yield fire.astimezone(UTC)


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ScheduleError(f'There is no time zone "{name}". Use a name such as Europe/Berlin.') from None


@lru_cache(maxsize=1024)
def parse(text: str, zone_name: str, *, skips: bool = False) -> Schedule:
    expression = _MACROS.get(text.strip().lower(), text.replace("?", "*"))
    if len(fields := expression.split()) != 5:
        raise ScheduleError(f'The schedule "{text}" needs five fields.')
    # cronsim follows Debian, where a day field such as */2 counts as unrestricted and a week ends at 7.
    # For a CronJob it restricts, so that either day field may match, and a week ends at 6.
    fields[2] = re.sub(r"\*/(?!1\b)", "1-31/", fields[2])
    fields[4] = re.sub(r"(?i)(^|,)([0-6]|[a-z]{3})/", r"\1\2-6/", re.sub(r"\*/(?!1\b)", "0/", fields[4]))
    schedule = Schedule(" ".join(fields), zone(zone_name), skips)
    try:
        # The month apart from the day, or cronsim would call 30 February a bad day.
        CronSim(" ".join([*fields[:3], "*", fields[4]]), _LEAP_YEAR)
        CronSim(f"* * * {fields[3]} *", _LEAP_YEAR)
    except CronSimError as error:
        raise ScheduleError(f'The schedule "{text}" has a {str(error).lower()}.') from None
    try:
        next(schedule.after(_LEAP_YEAR))
    except (CronSimError, StopIteration):
        raise ScheduleError(
            f'The schedule "{text}" never fires: no month that it names has that day.'
        ) from None
    return schedule
