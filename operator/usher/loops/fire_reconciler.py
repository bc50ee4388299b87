"""Queues the item of each fire. The Loop's status records the fire afterwards."""

from collections.abc import Callable
from datetime import datetime

from pydantic_core import from_json

from usher.api import text, times
from usher.api.resources import ITEMS, Ref
from usher.kube.client import ApiError, Conflict
from usher.kube.mirror import Mirror
from usher.kube.work import WorkQueue
from usher.loops import firing, history, timing
from usher.loops.firing import Fate, Fire
from usher.loops.records import Loop
from usher.state.cache import Cache
from usher.state.records import Item


class FireReconciler:
    def __init__(self, loops: Mirror[Loop], cache: Cache, wake: Callable[[Ref], None]) -> None:
        self.work = WorkQueue("fires", self.reconcile, workers=16)
        self.refusals: dict[Ref, str] = {}  # why a Loop's item cannot be queued
        self._loops, self._cache, self._wake = loops, cache, wake
        self._labelled = cache.items.index(lambda it: Ref(it.ref.namespace, it.loop) if it.loop else None)

    def items(self, loop: Loop) -> list[Item]:
        return [each for each in self._labelled[loop.ref] if history.is_own(loop, each)]

    def due(self, loop: Loop, now: datetime) -> Fire | None:
        return firing.due(loop, self.items(loop), now)

    async def reconcile(self, ref: Ref) -> datetime | None:
        loop, now = self._loops.get(ref), times.now()
        fire = self.due(loop, now) if loop else None
        if loop and fire and fire.fate is Fate.QUEUE:
            try:
                await self._queue(loop, fire)
            except ApiError as error:
                self.refusals[ref] = text.clip(f"Its item cannot be queued: {error}", 512)
                self._wake(ref)
                raise
        if self.refusals.pop(ref, None) or fire:
            self._wake(ref)
        schedule = timing.of(loop, None).schedule if loop and loop.spec.item and not loop.off else None
        return next(schedule.after(now), None) if schedule else None

    async def _queue(self, loop: Loop, fire: Fire) -> None:
        items, client = self._cache.items, self._cache.client
        for item in self.items(loop) if loop.spec.concurrency_policy == "Replace" else ():
            if not (item.finished or item.cancel):
                items.put(await client.patch(ITEMS, item.ref, {"spec": {"cancel": True}}))
        ref = Ref(loop.ref.namespace, firing.item_name(loop.ref.name, fire.time))
        manifest = firing.manifest(loop.ref, loop.uid, ref.name, from_json(loop.item))
        try:
            items.put(await client.create(ITEMS, manifest))
        except Conflict:
            await items.refresh(ref)
            if not any(each.ref == ref for each in self.items(loop)):
                raise
