"""Daily requests about a pool: a child cluster that stays unreadable, and seats with nothing to do."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from usher.api import times
from usher.api.freeze import FreezePhase, FreezeSpec
from usher.api.pool import UniverseState
from usher.api.request import Source
from usher.api.resources import Ref
from usher.api.schema import Mode
from usher.inbox import notices
from usher.inbox.notices import Notice
from usher.inbox.requests import RequestReconciler
from usher.kube.work import WorkQueue
from usher.state.cache import Cache
from usher.state.records import Pool


class _Reminder(NamedTuple):
    start: datetime
    source: Source
    about: str
    to: str
    saying: str


def _universes(pool: Pool) -> Iterator[_Reminder]:
    for each in pool.status.universes:
        if each.state == UniverseState.UNREADABLE and each.trouble_since and pool.default_owner:
            since, start = each.trouble_since, each.trouble_since + pool.spec.child_universes.alert_after
            saying = (
                f"Child universe {each.name} is failing, since {times.format_time(since)}: {each.message}"
            )
            yield _Reminder(start, Source.UNIVERSE, each.name, pool.default_owner, saying)


def _idle_seats(pool: Pool, freezes: Iterable[FreezeSpec], now: datetime) -> Iterator[_Reminder]:
    rules = pool.spec.idle_requests
    active = [each for each in freezes if each.phase(now) == FreezePhase.ACTIVE]
    for seat in pool.status.seats if rules.mode == Mode.LIVE else ():
        frozen = any(not each.seats or seat.name.lower() in map(str.lower, each.seats) for each in active)
        if seat.idle_since and not frozen:
            saying = f"Seat {seat.name} has had nothing to do since {times.format_time(seat.idle_since)}."
            saying += f" It wants {seat.wanted} items."
            yield _Reminder(seat.idle_since + rules.after, Source.IDLE, seat.name.lower(), seat.name, saying)


def due(
    pool: Pool, namespace: str, now: datetime, freezes: Iterable[FreezeSpec] = ()
) -> tuple[list[Notice], datetime | None]:
    """The requests that are due, and when more may be."""
    found, wake_at, day = [], None, str(now.date())
    for start, source, name, to, saying in (*_universes(pool), *_idle_seats(pool, freezes, now)):
        if start <= now:
            about = Ref(namespace, name)
            found.append(notices.notice(source, about, day, pool=pool.name, to=to, saying=saying))
        wake_at = times.earliest(wake_at, start if now < start else times.next_day(now))
    return found, wake_at


class ReminderReconciler:
    def __init__(self, cache: Cache, inbox: RequestReconciler) -> None:
        self.work = WorkQueue("reminders", self.reconcile, workers=1)
        self._cache, self._inbox = cache, inbox

    async def reconcile(self, name: str) -> datetime | None:
        if (pool := self._cache.pool(name)) is None:
            return None
        freezes = [each.spec for each in self._cache.freezes_of(name)]
        found, wake_at = due(pool, self._cache.client.login.namespace, times.now(), freezes)
        for notice in found:
            await self._inbox.file(notice)
        return wake_at
