"""Tells a pool's default owner, daily, of a child cluster that stays unreadable."""

from datetime import datetime

from usher.api import times
from usher.api.pool import UniverseState
from usher.api.request import Source
from usher.api.resources import Ref
from usher.inbox import notices
from usher.inbox.desk import Desk
from usher.inbox.notices import Notice
from usher.kube.cache import Cache
from usher.kube.records import Pool
from usher.kube.work import WorkQueue


def due(pool: Pool, namespace: str, now: datetime) -> tuple[list[Notice], datetime | None]:
    """The requests that are due, and when more may be."""
    found, wakes = list[Notice](), list[datetime]()
    for each in pool.status.universes:
        if each.state != UniverseState.UNREADABLE or not each.trouble_since or not pool.default_owner:
            continue
        overdue = each.trouble_since + pool.spec.child_universes.alert_after
        wakes.append(overdue if now < overdue else times.next_day(now))
        if now >= overdue:
            since = times.format_time(each.trouble_since)
            saying = (
                f'Child universe {each.name} of pool "{pool.name}" is failing, since {since}: {each.message}'
            )
            about, day = Ref(namespace, each.name), str(now.date())
            found.append(
                notices.notice(
                    Source.UNIVERSE, about, day, pool=pool.name, to=pool.default_owner, saying=saying
                )
            )
    return found, times.earliest(*wakes)


class Reminders:
    def __init__(self, cache: Cache, desk: Desk) -> None:
        self.work = WorkQueue("reminders", self._remind, workers=1)
        self._cache, self._desk = cache, desk
        cache.pools.subscribe(lambda old, new: self.work.add(new.name, 0.5) if new else None)

    async def _remind(self, name: str) -> datetime | None:
        if (pool := self._cache.pool(name)) is None:
            return None
        found, wake_at = due(pool, self._cache.client.login.namespace, times.now())
        for notice in found:
            await self._desk.file(notice)
        return wake_at
