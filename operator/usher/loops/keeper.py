"""Fires each Loop, keeps its status, files its requests and prunes its items."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic_core import from_json

from usher import metrics
from usher.api import text, times
from usher.api.freeze import FreezePhase
from usher.api.loop import LoopState, Result
from usher.api.resources import ITEMS, JOBS, LOOPS, Json, Ref
from usher.inbox.desk import Desk
from usher.kube.cache import Cache
from usher.kube.client import ApiError, Conflict
from usher.kube.events import Events
from usher.kube.mirror import Mirror
from usher.kube.records import Freeze, Item, Pool
from usher.kube.work import WorkQueue
from usher.loops import firing, review
from usher.loops.firing import Fate, Fire
from usher.loops.listener import Listener
from usher.loops.records import CronJob, Loop
from usher.loops.review import Review, Surroundings
from usher.metrics import Sample

_TROUBLE = (LoopState.LATE, LoopState.FAILING, LoopState.UNREGISTERED)
# Every start and every new list casts a moment's doubt, which should not turn all neighbors Unknown and back.
_PASSING_DOUBT = timedelta(seconds=5)


class Keeper:
    def __init__(
        self,
        loops: Mirror[Loop],
        cron_jobs: Mirror[CronJob],
        cache: Cache,
        desk: Desk,
        events: Events,
        listener: Listener,
    ) -> None:
        # Two queues, so that when many Loops are due their items are queued before any status is written.
        self.fires = WorkQueue("fires", self._fire, workers=16)
        self.work = WorkQueue("loops", self._keep, workers=2)
        self._loops, self._cron_jobs, self._cache = loops, cron_jobs, cache
        self._desk, self._events, self._listener = desk, events, listener
        self._items = cache.items.index(lambda item: item.loop and Ref(item.ref.namespace, item.loop))
        self._judging = loops.index(
            lambda loop: (it := loop.spec.cron_job_ref) and Ref(loop.ref.namespace, it.name)
        )
        self._watchers = defaultdict[Ref, set[Ref]](set)
        self._jobs_read: dict[Ref, int] = {}  # the CronJob's version when its Jobs were last listed
        self._refusals: dict[Ref, str] = {}
        self._doubted_at: datetime | None = times.now() if loops.fault else None
        loops.subscribe(self._loop_changed)
        loops.on_doubt.append(self._doubt_changed)
        cron_jobs.subscribe(self._cron_job_changed)
        cache.items.subscribe(self._item_changed)
        cache.pools.subscribe(self._pool_or_freeze_changed)
        cache.freezes.subscribe(self._pool_or_freeze_changed)
        listener.on_finished.append(self.work.add)

    def _loop_changed(self, old: Loop | None, new: Loop | None) -> None:
        if old:
            for neighbor in old.spec.neighbors:
                self._watchers[Ref(old.ref.namespace, neighbor.name)].discard(old.ref)
        if new:
            for neighbor in new.spec.neighbors:
                self._watchers[Ref(new.ref.namespace, neighbor.name)].add(new.ref)
            self.work.add(new.ref)
            if not old or old.generation != new.generation:
                self.fires.add(new.ref)
        elif old:
            self._jobs_read.pop(old.ref, None)
            self._refusals.pop(old.ref, None)
        if (loop := new or old) and (old and old.heartbeat) != (new and new.heartbeat):
            for watcher in self._watchers.get(loop.ref, ()):
                self.work.add(watcher)

    def _doubt_changed(self) -> None:
        """A neighbor that cannot be read is Unknown, and then no timer waits for its absence."""
        self._doubted_at = (self._doubted_at or times.now()) if self._loops.fault else None
        for watcher in set[Ref]().union(*self._watchers.values()):
            self.work.add(watcher)

    def _cron_job_changed(self, old: CronJob | None, new: CronJob | None) -> None:
        for cron_job in filter(None, (old, new)):
            for loop in self._judging[cron_job.ref]:
                self.work.add(loop.ref)

    def _item_changed(self, old: Item | None, new: Item | None) -> None:
        if (item := new or old) and item.loop:
            self.work.add(Ref(item.ref.namespace, item.loop))

    def _pool_or_freeze_changed(self, old: Pool | Freeze | None, new: Pool | Freeze | None) -> None:
        if not old or not new or old.generation != new.generation or isinstance(new, Freeze):
            for loop in self._loops.values():
                self.work.add(loop.ref)

    def _due(self, loop: Loop, now: datetime) -> Fire | None:
        schedule = loop.spec.item and review.timing(loop, None).schedule
        return firing.due(loop, schedule, self._items[loop.ref], now) if schedule else None

    async def _fire(self, ref: Ref) -> datetime | None:
        loop, now = self._loops.get(ref), times.now()
        if not loop or not loop.spec.item or loop.off or not (schedule := review.timing(loop, None).schedule):
            return None
        if (fire := self._due(loop, now)) and fire.fate is Fate.QUEUE:
            try:
                await self._queue(loop, fire)
            except ApiError as error:
                self._refusals[ref] = text.clip(f"Its item cannot be queued: {error}", 512)
                self.work.add(ref)
                raise
        if self._refusals.pop(ref, None) or fire:
            self.work.add(ref)
        return next(schedule.after(now), None)

    async def _queue(self, loop: Loop, fire: Fire) -> None:
        items, client = self._cache.items, self._cache.client
        for item in list(self._items[loop.ref]) if loop.spec.concurrency_policy == "Replace" else ():
            if not (item.finished or item.cancel):
                items.put(await client.patch(ITEMS, item.ref, {"spec": {"cancel": True}}))
        manifest = firing.manifest(
            loop.ref, loop.uid, firing.item_name(loop.ref.name, fire.time), from_json(loop.item)
        )
        try:
            items.put(await client.create(ITEMS, manifest))
        except Conflict:
            await items.refresh(Ref.of(manifest))
            if not any(each.ref == Ref.of(manifest) for each in self._items[loop.ref]):
                raise

    async def _keep(self, ref: Ref) -> datetime | None:
        if (loop := self._loops.get(ref)) is None:
            return None
        cron_job = await self._cron_job(loop)
        unread = cron_job and self._jobs_read.get(ref) != cron_job.version
        results = await self._job_results(cron_job) if cron_job and unread else []
        now = times.now()
        if loop.spec.neighbors and self._doubted_at and now < self._doubted_at + _PASSING_DOUBT:
            return self._doubted_at + _PASSING_DOUBT
        if (fire := self._due(loop, now)) and fire.fate is Fate.QUEUE:
            if ref not in self._refusals:
                self.fires.add(ref)  # it hands the Loop back, so that one write records the whole fire
                return None
            fire = None  # not dealt with until its item exists
        outcome = Review(loop, self._surroundings(loop, fire, cron_job, results, now), now)
        # Requests first: a crash in between then files them again, under the same names.
        for notice in outcome.notices:
            await self._desk.file(notice)
        if (status := outcome.status) != loop.status:
            await self._loops.put_status(loop, status.dump())
            if status.state != loop.status.state:
                self._events.post(
                    LOOPS, loop, str(status.state), status.message or "", warning=status.state in _TROUBLE
                )
        else:
            for item in firing.surplus(self._items[ref]):
                if self._listener.has_heard(item):
                    await self._cache.items.delete(item)
        if cron_job:
            self._jobs_read[ref] = cron_job.version
        return outcome.wake_at

    def _surroundings(
        self, loop: Loop, fire: Fire | None, cron_job: CronJob | None, results: list[Result], now: datetime
    ) -> Surroundings:
        namespace, seat = (
            loop.ref.namespace,
            loop.spec.item.seat if loop.spec.item else loop.status.owner or "",
        )
        neighbors = (self._loops.get(Ref(namespace, each.name)) for each in loop.spec.neighbors)
        freezes = (each.spec for each in self._cache.freezes_of(loop.pool))
        return Surroundings(
            review.timing(loop, cron_job),
            self._cache.pool(loop.pool),
            list(self._items[loop.ref]),
            fire,
            cron_job,
            results,
            {each.ref.name: each.heartbeat for each in neighbors if each and not self._loops.fault},
            any(each.phase(now) == FreezePhase.ACTIVE and each.covers(seat, namespace) for each in freezes),
            self._refusals.get(loop.ref),
        )

    async def _cron_job(self, loop: Loop) -> CronJob | None:
        if loop.spec.cron_job_ref is None:
            return None
        ref = Ref(loop.ref.namespace, loop.spec.cron_job_ref.name)
        if not self._cron_jobs.get(ref):
            await self._cron_jobs.refresh(ref)  # its watch may be behind the Loops'
        return self._cron_jobs.get(ref)

    async def _job_results(self, cron_job: CronJob) -> list[Result]:
        """A CronJob's status shows no failures, and its Jobs have no label to watch them by."""
        return [
            result
            async for page in self._cache.client.pages(JOBS, cron_job.ref.namespace)
            for raw in page["items"]
            if any(each["uid"] == cron_job.uid for each in raw["metadata"].get("ownerReferences", ()))
            if (result := _result(raw))
        ]

    def samples(self) -> Iterator[Sample]:
        for loop in self._loops.values():
            status = loop.status
            yield metrics.LOOP_STATE, [*loop.ref, status.state or LoopState.UNKNOWN], 1
            yield metrics.LOOP_MISSED, loop.ref, status.missed_fires
            if status.last_success:
                yield metrics.LOOP_SUCCESS, loop.ref, status.last_success.timestamp()


def _result(job: Json) -> Result | None:
    for each in job.get("status", {}).get("conditions") or ():
        if each["type"] in ("Complete", "Failed") and each["status"] == "True":
            time, succeeded = each["lastTransitionTime"], each["type"] == "Complete"
            return Result(
                name=job["metadata"]["name"], time=time, succeeded=succeeded, reason=each.get("reason")
            )
    return None
