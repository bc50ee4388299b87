"""Writes why each item waits, and ends the items that will never launch."""

from datetime import datetime, timedelta

from usher.api import text, times
from usher.api.item import Phase
from usher.api.reasons import Reason
from usher.api.resources import ITEMS, Ref
from usher.kube.events import Events
from usher.kube.work import WorkQueue
from usher.queue.pools import Queue
from usher.queue.verdicts import End, Ready, Wait
from usher.runs import phases
from usher.state.cache import Cache
from usher.state.records import Item

_SETTLE_SECONDS = 0.5  # spares a write to most items that launch at once
_HEAD_SECONDS = 1.0  # and this to the heads of a queue that moves fast
_LAUNCH_AGAIN = timedelta(seconds=1)

_NOT_FIRST = Wait(Reason.NOT_FIRST_IN_SEAT, "Other items are ahead of it in its seat.")


class WaitingReconciler:
    def __init__(self, cache: Cache, queue: Queue, events: Events) -> None:
        self.urgent = WorkQueue("first items", self.reconcile, workers=4)
        # Few workers, so that a flood of new items leaves the API server free for launches.
        self.bulk = WorkQueue("waiting items", self.reconcile, workers=3)
        self._cache, self._queue, self._events = cache, queue, events
        self._heads: dict[str, dict[Ref, Wait]] = {}  # by pool, from its latest plan

    def item_moved(self, item: Item) -> None:
        if not item.waiting:
            return
        is_free = item.awaited and len(self._queue.dependencies.successes(item)) == len(item.awaited)
        if is_free or isinstance(self._queue.verdict(item, times.now()), End):
            self.urgent.add(item.ref)
        else:
            self.bulk.add(item.ref, _SETTLE_SECONDS)

    def publish(self, pool: str, heads: dict[Ref, Wait]) -> None:
        """Take a plan's word for the first items. Those behind them are not touched."""
        before = self._heads.pop(pool, {})
        self._heads |= {pool: heads} if heads else {}
        for ref in before.keys() | heads.keys():
            if before.get(ref) != heads.get(ref):
                self.urgent.add(ref, _HEAD_SECONDS)

    async def reconcile(self, ref: Ref) -> datetime | None:
        cache = self._cache
        await cache.client.precedence.give_way()
        verdict = self._queue.verdict(item, times.now()) if (item := cache.items.get(ref)) else None
        if item and item.waiting and isinstance(verdict, End) and verdict.reason == Reason.DUPLICATE:
            await cache.pools.refresh(Ref("", item.lane.pool))  # it may hold the key by an admission unseen
        item, now = cache.items.get(ref), times.now()
        if item is None or not item.waiting:
            return None
        if cache.launches.under_way(item):
            if cause := cache.launches.unreleased(item):
                message = text.clip(f"It holds a slot, but its Job cannot be started: {cause}")
                await self._write(item, Phase.QUEUED, Reason.JOB_NOT_CREATED, message)
            return now + _LAUNCH_AGAIN  # in case the launch is given up
        verdict, dependencies = self._queue.verdict(item, now), self._queue.dependencies
        if successes := dependencies.successes(item):
            results = {each.ref.name: await dependencies.result(each) for each in successes}
            status = item.status.but(after=(item.status.after or {}) | results)
            if isinstance(verdict, Wait):  # in the same write
                status = phases.enter(item, status, Phase.QUEUED, verdict.reason, verdict.message, now)
            await cache.items.put_status(item, status.dump())
            return None
        if isinstance(verdict, Ready):
            verdict = self._heads.get(item.lane.pool, {}).get(ref, _NOT_FIRST)
        if isinstance(verdict, Wait):
            await self._write(item, Phase.QUEUED, verdict.reason, verdict.message)
        else:
            await self._write(item, *verdict)
            failed = verdict.phase == Phase.FAILED
            self._events.post(ITEMS, item, verdict.reason, verdict.message, warning=failed)
        return None

    async def _write(self, item: Item, phase: Phase, reason: Reason, message: str) -> None:
        shown = item.phase, item.reason, item.message, item.observed
        if shown != (phase, reason, message, item.generation):
            status = phases.enter(item, item.status, phase, reason, message, times.now())
            await self._cache.items.put_status(item, status.dump())
