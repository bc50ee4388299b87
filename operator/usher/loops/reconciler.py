"""Keeps each Loop's status, files its requests and prunes its items."""

from collections.abc import Iterator
from datetime import datetime

from usher import metrics
from usher.api import text, times
from usher.api.freeze import FreezePhase
from usher.api.loop import LoopState, LoopStatus, Unfiled
from usher.api.resources import LOOPS, Ref
from usher.inbox.requests import RequestReconciler
from usher.kube.client import ApiError
from usher.kube.events import Events
from usher.kube.mirror import Mirror
from usher.kube.work import WorkQueue
from usher.loops import asks, health, history, progress, timing
from usher.loops.cron_jobs import JobReader
from usher.loops.fire_reconciler import FireReconciler
from usher.loops.firing import Fate
from usher.loops.neighbors import Neighbors
from usher.loops.records import CronJob, Loop
from usher.loops.reports import LoopReports
from usher.loops.status import Review, Surroundings
from usher.metrics import Sample
from usher.reports.reader import ReportReader
from usher.state.cache import Cache

_MOST_REFUSALS = 10  # in one try, after which the rest would most likely be refused too


class LoopReconciler:
    def __init__(
        self,
        loops: Mirror[Loop],
        cron_jobs: Mirror[CronJob],
        cache: Cache,
        inbox: RequestReconciler,
        events: Events,
        reports: LoopReports,
        reader: ReportReader,
    ) -> None:
        self.work = WorkQueue("loops", self.reconcile, workers=2)
        self._loops, self._cron_jobs, self._cache = loops, cron_jobs, cache
        self._inbox, self._events, self._reports, self._reader = inbox, events, reports, reader
        self._judging = loops.index(
            lambda loop: (it := loop.spec.cron_job_ref) and Ref(loop.ref.namespace, it.name)
        )
        self._jobs = JobReader(cache)
        self._neighbors = Neighbors(loops, self.work.add)
        # Two queues, so that when many Loops are due their items are queued before any status is written.
        self.fires = FireReconciler(loops, cache, self.work.add)

    def wake_judges_of(self, cron_job: CronJob) -> None:
        for loop in self._judging[cron_job.ref]:
            self.work.add(loop.ref)

    def wake_all(self) -> None:
        for loop in self._loops.values():
            self.work.add(loop.ref)

    async def reconcile(self, ref: Ref) -> datetime | None:
        if (loop := self._loops.get(ref)) is None:
            self._jobs.forget(ref)
            return None
        cron_job = await self._cron_job(loop)
        jobs, read_again = await self._jobs.read(loop, cron_job) if cron_job else (None, None)
        now = times.now()
        if until := self._neighbors.unsettled_until(loop, now):
            return until
        fire, refusal = self.fires.due(loop, now), self.fires.refusals.get(ref)
        if fire and fire.fate is Fate.QUEUE:
            if refusal is None:
                self.fires.work.add(ref)  # it hands the Loop back, so that one write records the whole fire
                return None
            fire = None  # not dealt with until its item exists
        around = Surroundings(
            pool=self._cache.pool(loop.pool),
            progress=jobs or progress.of_items(self.fires.items(loop)),
            fire=fire,
            cron_job=cron_job,
            heartbeats=self._neighbors.heartbeats(loop),
            frozen=self._frozen(loop, now),
            refusal=refusal,
        )
        review = Review(loop, around, now)
        # Requests first: a crash in between then files them again, under the same names.
        refused = await self._file(loop, review.status.unfiled)
        await self._apply(loop, review.status.but(unfiled=refused))
        file_again = timing.next_try(refused[-1].time, times.now()) if refused and loop.live else None
        return times.earliest(review.wake_at, read_again, file_again)

    async def _file(self, loop: Loop, waiting: list[Unfiled]) -> list[Unfiled]:
        """Returns those that are left. The newest go first, so that old refusals cannot hold them up."""
        untried, refused = list(waiting), list[Unfiled]()
        while loop.live and untried and len(refused) < _MOST_REFUSALS:
            each = untried.pop()
            try:
                await self._inbox.create(asks.notice(loop, each))
            except ApiError as error:
                # Only the first answer is kept: each write wakes the Loop, and so brings another.
                refused.insert(0, each.but(refusal=each.refusal or text.clip(str(error), 256)))
        return untried + refused

    async def _apply(self, loop: Loop, status: LoopStatus) -> None:
        if status != loop.status:
            await self._loops.put_status(loop, status.dump())
            if status.state != loop.status.state:
                trouble = status.state in health.TROUBLE
                self._events.post(LOOPS, loop, str(status.state), status.message or "", warning=trouble)
            return  # the write wakes the Loop again, and items go only once their results are stored
        unread = {pod.charge.item for pod in self._reports.pods[loop.ref] if not self._reader.has_read(pod)}
        for item in history.surplus(self.fires.items(loop)):
            if item.ref.name not in unread:
                await self._cache.items.delete(item)

    def _frozen(self, loop: Loop, now: datetime) -> bool:
        seat = loop.spec.item.seat if loop.spec.item else loop.status.owner or ""
        return any(
            each.spec.phase(now) == FreezePhase.ACTIVE and each.spec.covers(seat, loop.ref.namespace)
            for each in self._cache.freezes_of(loop.pool)
        )

    async def _cron_job(self, loop: Loop) -> CronJob | None:
        if loop.spec.cron_job_ref is None:
            return None
        ref = Ref(loop.ref.namespace, loop.spec.cron_job_ref.name)
        if not self._cron_jobs.get(ref):
            await self._cron_jobs.refresh(ref)  # its watch may be behind the Loops'
        return self._cron_jobs.get(ref)

    def samples(self) -> Iterator[Sample]:
        for loop in self._loops.values():
            status = loop.status
            yield metrics.LOOP_STATE, [*loop.ref, status.state or LoopState.UNKNOWN], 1
            yield metrics.LOOP_MISSED, loop.ref, status.missed_fires
            if status.last_success:
                yield metrics.LOOP_SUCCESS, loop.ref, status.last_success.timestamp()
