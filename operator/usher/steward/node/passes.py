"""When each request is judged, and the status that comes of it."""

import asyncio
import contextlib
import logging
import math
import os
import time

from usher.api import times
from usher.api.reasons import Reason
from usher.api.reclaim import ReclaimPhase, ReclaimStatus
from usher.kube.client import ApiError
from usher.steward import records, statuses
from usher.steward.findings import Findings
from usher.steward.node.context import Context
from usher.steward.node.disk import LONGEST_SECONDS, DiskError
from usher.steward.node.reclaiming import Pass
from usher.steward.records import Request
from usher.steward.statuses import Outcome, Verdict

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.5  # requests that come together share a pass
_LONGEST_WAIT = 32  # in intervals


class ReclaimReconciler:
    def __init__(self, context: Context) -> None:
        self._context, self._requests, self._policy = context, context.requests, context.settings.policy
        self._interval, self._heartbeat = context.settings.interval.total_seconds(), time.monotonic()
        self._later: dict[str, tuple[float, int]] = {}  # by UID: when it is due, and the last wait
        self._wake = asyncio.Event()

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self._heartbeat > self._interval + 4 * LONGEST_SECONDS

    async def run(self) -> None:
        await self._context.until_listed()
        while True:
            self._wake.clear()
            self._heartbeat = time.monotonic()
            try:
                await self.reconcile()
            except Exception as error:  # new runs need this process for their directories
                log.warning(
                    "The pass failed", extra={"cause": str(error)}, exc_info=not isinstance(error, DiskError)
                )
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), self._interval)
                await asyncio.sleep(_GATHER_SECONDS)

    def request_changed(self, old: Request | None, new: Request | None) -> None:
        if old and new and (old.generation, old.finished) == (new.generation, new.finished):
            return
        for request in filter(None, (old, new)):
            for each in request, *self._context.unfinished_at[request.place]:
                self._later.pop(each.uid, None)
        self._wake.set()

    def pod_gone(self) -> None:
        self._later = {uid: later for uid, later in self._later.items() if later[1]}
        self._wake.set()

    async def reconcile(self) -> None:
        began = time.monotonic()
        work = Pass(self._context)
        # Their requests cannot wait: a later pass would find only that the path has gone.
        for uid in await work.begin():
            self._later.pop(uid, None)
        due = [
            each
            for each in self._requests.values()
            if not each.finished and self._later.get(each.uid, (0,))[0] <= began
        ]
        await work.tidy()
        for request in due:
            # A failed salvage is tried again only here, so that it backs off.
            again = request.reason == Reason.SALVAGE_FAILED
            await self._settle(work, request, began, disk_low=again and self._is_low())
        # Only now, when all that is safe has gone and may have made room enough.
        for request in self._policy.go_when_low(self._requests.values()):
            if not (work.may_remove and self._is_low()):
                break
            await self._settle(work, request, began, disk_low=True)

    def _is_low(self) -> bool:
        return self._policy.is_low(os.statvfs(self._context.root))

    async def _settle(self, work: Pass, listed: Request, began: float, disk_low: bool) -> None:
        self._heartbeat = time.monotonic()
        if (request := self._requests.get(listed.ref)) is None or request.finished:
            return
        # Before the judgement, so that a change during it is not overwritten.
        waited = self._later.get(request.uid, (0, 0))[1]
        self._later[request.uid] = mark = (began + self._interval, 0)
        now = times.now().replace(microsecond=0)
        try:
            outcome = self._superseded(request) or await work.settle(request, now, disk_low=disk_low)
            await self._record(request, statuses.status_of(request, outcome, now, times.now()))
        except (ApiError, OSError) as error:
            log.warning("Will try again", extra={"request": str(request.ref), "cause": str(error)})
            return
        # What is in use is looked at in every interval, and whenever a Pod ends. The rest backs off.
        _, reason, _, until = outcome.verdict
        if reason not in (Reason.LIVE, Reason.DEFERRED) and self._later.get(request.uid) is mark:
            wait = min(2 * waited or 1, _LONGEST_WAIT)
            latest = time.monotonic() + (until - times.now()).total_seconds() if until else math.inf
            self._later[request.uid] = (min(began + wait * self._interval, latest), wait)

    def _superseded(self, request: Request) -> Outcome | None:
        newest = self._context.newest(request.place)
        if newest is None or newest.uid == request.uid:
            return None
        message = f"The newer request {newest.ref.name} decides about this path."
        return Outcome(Verdict(ReclaimPhase.KEPT, Reason.SUPERSEDED, message), Findings())

    async def _record(self, request: Request, status: ReclaimStatus) -> None:
        current = self._requests.get(request.ref)
        if current and current.uid == request.uid and records.shown(status) != current.shown:
            await self._requests.put_status(current, status.dump())
