"""Follows the log of each run. A patrol asks only for those that nobody has read since the last one."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace

from usher.api.reasons import Reason
from usher.api.schema import Mode
from usher.guardian import trail
from usher.guardian.trail import Trail
from usher.reports.reader import Reading, ReportReader, Unreadable
from usher.state.builtin import Pod
from usher.state.cache import Cache

_AT_ONCE = 4
_READING_SECONDS = 120  # for all of one pool's logs


class RunLogs:
    def __init__(self, cache: Cache, reader: ReportReader) -> None:
        self._cache, self._reader = cache, reader
        self._trails: dict[str, Trail] = {}  # by Pod
        self._fresh: set[str] = set()  # the Pods whose logs have been read since their last patrol

    def of(self, pod: Pod) -> Trail:
        return self._trails.get(pod.uid, Trail())

    def forget(self, pod: Pod) -> None:
        self._trails.pop(pod.uid, None)
        self._fresh.discard(pod.uid)

    def cursor(self, pod: Pod) -> str | None:
        pool = self._cache.pool(pod.charge.pool)
        return self.of(pod).after if pod.live and pool and pool.spec.guardian.mode != Mode.DISABLED else None

    async def take(self, pod: Pod, reading: Reading) -> None:
        before = self.of(pod)
        known = await asyncio.to_thread(trail.followed, before, reading.excerpt, pod.loop)
        if reading.end:
            known = trail.followed(known, reading.end, pod.loop)
        if self._cache.workloads.pods.get(pod.ref):
            self._trails[pod.uid] = trail.timed(before, known, reading.began)
            self._fresh.add(pod.uid)

    async def catch_up(self, pods: Sequence[Pod]) -> None:
        stale = [pod for pod in pods if pod.uid not in self._fresh or self.of(pod).blind]
        stale.sort(key=lambda pod: not self.of(pod).blind)  # those that were missed last time come first
        self._trails |= {pod.uid: replace(self.of(pod), blind=Reason.LOG_UNREADABLE) for pod in stale}
        slots = asyncio.Semaphore(_AT_ONCE)

        async def read(pod: Pod) -> None:
            async with slots:
                with contextlib.suppress(Unreadable):
                    await self._reader.read(pod, self)

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_READING_SECONDS):
                await asyncio.gather(*map(read, stale))
        self._fresh -= {pod.uid for pod in pods}
