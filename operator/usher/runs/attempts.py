"""Keeps the status of each launched item in step with its Job and Pod."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime, timedelta

from usher.api import times
from usher.api.delivery import Receipt
from usher.api.item import ItemStatus
from usher.api.pool import Launch
from usher.api.reasons import Reason
from usher.api.resources import ITEMS, Ref
from usher.kube.client import ApiError
from usher.kube.events import Events
from usher.kube.work import WorkQueue
from usher.reports.reader import ReportReader
from usher.runs import outcome, phases
from usher.runs.outcome import Sighting
from usher.runs.receipts import ReceiptReconciler
from usher.runs.usage import RunUsage
from usher.state.builtin import Job, Node, Obstacle, Pod
from usher.state.cache import Cache
from usher.state.records import Item

log = logging.getLogger(__name__)

_FOR_ITS_LOOP = timedelta(minutes=10)  # to take in the result and the last reports
# States that follow each other this closely share one write.
_GATHER_SECONDS = 0.5


class AttemptReconciler:
    def __init__(
        self,
        cache: Cache,
        events: Events,
        receipts: ReceiptReconciler,
        reader: ReportReader,
        usage: RunUsage,
        backoff: timedelta,
    ) -> None:
        self.work = WorkQueue("attempts", self.reconcile, workers=16)
        # Before the write, since the watch may tell of that before its reply does.
        self.on_writing: Callable[[Item, ItemStatus, ItemStatus], None] = lambda item, old, new: None
        self.is_awaited: Callable[[Item], bool] = lambda item: False
        self.on_launched: Callable[[Item, ItemStatus], None] = lambda item, status: None
        self.on_ended: Callable[[Item, ItemStatus], None] = lambda item, status: None
        self.on_workspace_left: Callable[[Item, ItemStatus, Receipt | None], None] = lambda *told: None
        self.find_claim: Callable[[Item], Awaitable[str | None]] | None = None
        self.others_failing: Callable[[Item], bool] = lambda item: False
        self._cache, self._workloads, self._events, self._backoff = cache, cache.workloads, events, backoff
        self._pods_on = cache.workloads.pods.index(lambda pod: pod.node if pod.live else None)
        self._launches, self._receipts = cache.launches, receipts
        self._reader, self._usage = reader, usage

    def log_read(self, item: Ref) -> None:
        self.work.add(item, _GATHER_SECONDS)

    def pool_edited(self, pool: str) -> None:
        for item in self._cache.under_way[pool]:
            if not item.started_at:
                self.work.add(item.ref)

    def item_changed(self, item: Item) -> None:
        if not item.waiting or self._launches.admitted(item):
            self.work.add(item.ref)

    def admitted(self, launch: Launch) -> None:
        self.work.add(Ref(launch.namespace, launch.item), _GATHER_SECONDS)

    def node_changed(self, node: Node) -> None:
        for pod in self._pods_on[node.ref.name]:
            self.workload_changed(pod)

    def workload_changed(self, workload: Job | Pod) -> None:
        if workload.charge.item:
            item = Ref(workload.ref.namespace, workload.charge.item)
            self.work.add(item, 0 if workload.finished else _GATHER_SECONDS)

    def obstacle_seen(self, obstacle: Obstacle) -> None:
        if about := self._workloads.jobs.get(obstacle.about) or self._workloads.pods.get(obstacle.about):
            self.workload_changed(about)

    async def reconcile(self, ref: Ref) -> datetime | None:
        item = self._cache.items.get(ref)
        if item is None:
            return None
        if item.finished:
            return await self._retire(item)
        attempt = await self._begun(item) if item.waiting else item.status
        return await self._follow(item, attempt) if attempt else None

    async def _begun(self, item: Item) -> ItemStatus | None:
        launch, job_ref = self._launches.record(item), self._launches.job_ref(item)
        if launch and not self._workloads.job(job_ref, launch.job_uid):
            await self._workloads.jobs.refresh(job_ref)  # the pool's watch may be ahead of the Jobs'
        return phases.begun(item, launch, self._launches.job(item), times.now())

    async def _follow(self, item: Item, old: ItemStatus) -> datetime | None:
        await self._cache.client.precedence.give_way()
        job_ref, job_uid = Ref(item.ref.namespace, old.job_name or ""), old.job_uid or ""
        seen = self._sighting(item, job_ref, job_uid)
        over = old.ending or outcome.ending(item, old, seen, times.now())
        if over and not (seen.pod and seen.pod.exit and not seen.pod.disturbed_at):
            # An end is final, and this one rests on what the watches show, which may be out of step.
            try:
                if not (seen.job and seen.job.finished):
                    await self._workloads.jobs.refresh(job_ref)
                await self._workloads.refresh_pods(job_ref.namespace, job_uid)
            except ApiError:
                if item.waiting:  # the launch at least is certain
                    await self._write(item, old, old)
                raise
            seen = self._sighting(item, job_ref, job_uid)
            if self.find_claim and seen.job_taken and not (old.ending or item.cancel):
                seen = replace(seen, claim=await self.find_claim(item))
        if seen.pod and not seen.alive and (patience := self._reader.last_words_due(seen.pod)):
            return patience
        new = phases.advanced(item, old, seen, times.now(), self._backoff)
        if new == old and not item.waiting:
            return None if over else outcome.next_look(item, old, seen, times.now())
        await self._write(item, old, new, seen.receipt)
        return None

    async def _write(
        self, item: Item, old: ItemStatus, new: ItemStatus, receipt: Receipt | None = None
    ) -> None:
        self.on_writing(item, old, new)
        await self._cache.items.put_status(item, new.dump())
        if item.waiting:
            self._launched(item, old)
        if new.history != old.history:
            self._ended(item, new)
            self.on_workspace_left(item, new, receipt)

    def _sighting(self, item: Item, job_ref: Ref, job_uid: str) -> Sighting:
        pod = max(self._workloads.pods_of[job_uid], key=lambda each: each.live, default=None)
        node = self._cache.nodes.get(Ref("", pod.node)) if pod and pod.node else None
        pool = self._cache.pool(item.lane.pool)
        hold = pool and pool.hold_on(item.lane)
        return Sighting(
            self._workloads.job(job_ref, job_uid),
            pod,
            self._cache.obstacle(pod.uid if pod else job_uid),
            node_silent=bool(node and node.silent),
            unconfirmed=job_uid in self._workloads.vanished,
            receipt=self._receipts.latest(item.ref, job_uid)
            or (pod.helpers.receipt if pod and pod.helpers else None),
            reported=self._usage.of(item.ref, job_uid),
            profile_digest=pool.digests.get(item.lane.profile or "") if pool else None,
            probes=hold if hold and hold.probe and hold.probe.item == item.ref.name else None,
            others_failing=self.others_failing(item),
        )

    def _launched(self, item: Item, status: ItemStatus) -> None:
        log.info("Launched", extra={"item": str(item.ref), "attempt": status.attempt, "job": status.job_name})
        self._events.post(ITEMS, item, Reason.LAUNCHED, status.message or "", warning=False)
        self.on_launched(item, status)

    def _ended(self, item: Item, status: ItemStatus) -> None:
        last = status.history[-1]
        log.info("Ended", extra={"item": str(item.ref), "attempt": last.attempt, "reason": last.reason})
        if last.reason not in outcome.SUCCESSES:
            self._events.post(ITEMS, item, last.reason, last.message, warning=last.reason != Reason.CANCELLED)
        self.on_ended(item, status)

    async def _retire(self, item: Item) -> datetime | None:
        if item.observed != item.generation:  # or `kubectl wait` would distrust the conditions
            patch = {"metadata": {"uid": item.uid}, "status": {"observedGeneration": item.generation}}
            self._cache.items.put(await self._cache.client.patch(ITEMS, item.ref, patch, "status"))
            return None
        if item.limits.ttl is None or item.finished_at is None:
            return None
        expires = item.finished_at + max(item.limits.ttl, _FOR_ITS_LOOP if item.loop else timedelta())
        if times.now() < expires:
            return expires
        if self.is_awaited(item):  # by the items that are after it, or for its log
            return times.now() + timedelta(seconds=1)
        await self._cache.items.delete(item, unchanged=True)
        return None
