"""When a schedule fires. Pure."""

import itertools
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
_LEAP_YEAR = datetime(2028, 1, 1, tzinfo=UTC)
# Clocks never go back by more than this. cronsim works in wall time, where an hour may come twice.
_FOLD = timedelta(hours=2)


class ScheduleError(Exception):
    pass


@dataclass(frozen=True)
class Schedule:
    expression: str
    zone: ZoneInfo

    def after(self, moment: datetime) -> Iterator[datetime]:
        """The fires after `moment`, in order."""
        last = moment
        for fire in self._walk(moment, reverse=False):
            if fire > last:
                yield (last := fire)

    def up_to(self, moment: datetime) -> Iterator[datetime]:
        """The fires at or before `moment`, the latest first."""
        last = moment + timedelta(microseconds=1)
        shifting = (moment - _FOLD).astimezone(self.zone).utcoffset() != moment.astimezone(
            self.zone
        ).utcoffset()
        for fire in self._walk(moment + (_FOLD if shifting else timedelta(seconds=1)), reverse=True):
            if fire < last:
                yield (last := fire)

    def count(self, after: datetime, before: datetime, most: int = 10_000) -> int:
        """Bounded, because it runs on the event loop."""
        return sum(
            1
            for _ in itertools.takewhile(
                lambda fire: fire < before, itertools.islice(self.after(after), most)
            )
        )

    def _walk(self, moment: datetime, *, reverse: bool) -> Iterator[datetime]:
        start = moment.replace(microsecond=0).astimezone(UTC if self.zone.key == "UTC" else self.zone)
        return (fire.astimezone(UTC) for fire in CronSim(self.expression, start, reverse=reverse))


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ScheduleError(f'There is no time zone "{name}". Use a name such as Europe/Berlin.') from None


@lru_cache(maxsize=1024)
def parse(text: str, zone_name: str) -> Schedule:
    expression = _MACROS.get(text.strip().lower(), text.replace("?", "*"))
    if len(fields := expression.split()) != 5:
        raise ScheduleError(f'The schedule "{text}" needs five fields.')
    schedule = Schedule(expression, zone(zone_name))
    try:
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
