"""Copies each attempt's whole log to the bucket while it runs, since the kubelet rotates old lines away."""

import asyncio
import contextlib
import logging
from asyncio import constants, sslproto
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from usher.api import times
from usher.api.item import KeptLog
from usher.api.reasons import Reason
from usher.kube.client import ApiError
from usher.logs import formats, statuses
from usher.logs.bucket import REQUESTS, Bucket, BucketError
from usher.logs.formats import Part
from usher.logs.position import Position, Stream
from usher.reports import logs
from usher.state.builtin import AttemptOf, Pod
from usher.state.cache import Cache
from usher.state.records import Item
from usher.state.remarks import Remark

log = logging.getLogger(__name__)

CONDITION = "LogsKept"
_PART_BYTES = 2**20
_ALL_BYTES = 2 * 2**20  # that wait in memory, over all runs, before parts get smaller
_LEAST_PART_BYTES = 32 * 1024
_PATIENCE = timedelta(hours=1)  # with a bucket that fails, once the Pod has gone
_LONGEST_PAUSE = 30
_LONGEST_REFUSED_PAUSE = 600  # the probe cuts it short when the bucket is back
_PROBE_SECONDS = 300
_HAND_OVER_SECONDS = 0.1  # the event that ends a run also starts a launch, which goes first
_TLS_BUFFER_KIB = 8


@dataclass(slots=True)
class _Copy:
    attempt: AttemptOf
    pod: Pod
    gone_at: datetime | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    start: int | None = None  # of the next part, once the bucket has said
    position: Position = field(default_factory=Position)  # after `waiting`
    waiting: bytearray = field(default_factory=bytearray)
    stored_at: datetime = field(default_factory=times.now)
    caught_up: bool = False  # the last stream ended by itself
    followed_at: datetime | None = None  # when a stream was last open
    stored: bool = False  # all that can be
    told: KeptLog | None = None


class CopyReconciler:
    def __init__(self, cache: Cache, url: str, interval: timedelta) -> None:
        self._cache, self._client, self._url, self._interval = cache, cache.client, url, interval
        self._copies: dict[AttemptOf, _Copy] = {}
        self._new: asyncio.Queue[_Copy] = asyncio.Queue()
        self._requests, self._waiting = asyncio.Semaphore(REQUESTS), 0
        self._bucket: Bucket | None = None
        self._failed_probes, self._doubted = 0, asyncio.Event()
        cache.remarks.set(CONDITION, None)

    def is_busy(self, attempt: AttemptOf) -> bool:
        return attempt in self._copies

    def needs(self, item: Item) -> bool:
        """Deleting a finished item would take its Pods."""
        attempts = (AttemptOf(item.ref, item.uid, number + 1) for number in range(item.attempt))
        in_time = bool(item.finished_at and times.now() < item.finished_at + _PATIENCE)
        return in_time and any(map(self.is_busy, attempts))

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if not (self._url and pod and (attempt := statuses.attempt_of(pod))):
            return
        if copy := self._copies.get(attempt):
            copy.pod, copy.gone_at = pod, None if new else times.now()
            copy.changed.set()
        elif new and new.started_at and not (old and old.started_at):
            item = statuses.item_of(self._cache.items, attempt)
            if item and attempt.number not in item.logs_copied:
                self._copies[attempt] = _Copy(attempt, pod)
                self._new.put_nowait(self._copies[attempt])

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if self._url:
                _shrink_tls_buffers()
                tasks.create_task(self._probe())
            while True:
                tasks.create_task(self._see_through(await self._new.get()))

    async def _probe(self) -> None:
        """Shows a wrong bucket before any run needs it, and watches a failing one for all the copies."""
        while True:
            self._doubted.clear()
            self._cache.remarks.set(CONDITION, await self._try_the_bucket())
            await asyncio.sleep(_pause(self._failed_probes, _LONGEST_PAUSE))
            if not self._failed_probes:
                await _wait(self._doubted, _PROBE_SECONDS)

    async def _try_the_bucket(self) -> Remark:
        try:
            await self._open().probe(f"{formats.VERSION}/_probe")
        except BucketError as error:
            self._failed_probes += 1
            if self._failed_probes == 1:
                log.warning("Cannot use the bucket for logs", extra={"cause": str(error)})
            message = f"Logs cannot go to the bucket of the chart's logs.url: {error}."
            return Remark(False, Reason.BUCKET_FAILING, message)
        if self._failed_probes:
            self._failed_probes = 0
            for copy in self._copies.values():
                copy.changed.set()
        return Remark(True, Reason.VALID, f"Logs go to {self._url}.")

    def _open(self) -> Bucket:
        self._bucket = self._bucket or Bucket(self._url)
        return self._bucket

    async def _see_through(self, copy: _Copy) -> None:
        failures, longest = 0, _LONGEST_PAUSE
        while True:
            copy.changed.clear()
            try:
                if await self.reconcile(copy):
                    break
                failures = 0
            except Exception as error:  # one log must not end the process
                failures += 1
                longest = _LONGEST_REFUSED_PAUSE if isinstance(error, BucketError) else _LONGEST_PAUSE
                if failures == 1:
                    self._warn(copy, error)
                if copy.gone_at and times.now() > copy.gone_at + _PATIENCE:
                    break
            await _wait(copy.changed, _pause(failures, longest))
        self._waiting -= len(copy.waiting)
        del self._copies[copy.attempt]

    def _warn(self, copy: _Copy, error: Exception) -> None:
        if isinstance(error, BucketError):
            if self._failed_probes:  # the probe has warned, for all the copies
                return
            self._doubted.set()
        about = {"pod": str(copy.pod.ref), "cause": str(error)}
        log.warning("Cannot copy a log", extra=about, exc_info=not isinstance(error, BucketError | ApiError))

    async def reconcile(self, copy: _Copy) -> bool:
        """True once there is no more to do."""
        try:
            if copy.start is None:
                async with self._requests:
                    part, copy.position = await self._open().progress(formats.folder_of(copy.attempt))
                copy.start, copy.stored = part.start, part.last
                copy.caught_up = part.last
            if not copy.stored:
                await self._store_if_due(copy)  # what the bucket refused before
                if over := await self._read(copy):
                    await self._store(copy, last=copy.caught_up)
                copy.stored = over
        except BucketError as error:
            await self._tell(copy, f"Its log has not reached the bucket: {error}.")
            raise
        if copy.stored:
            await self._tell(copy, _shortfall(copy))
        return copy.stored

    async def _read(self, copy: _Copy) -> bool:
        """Follow one stream. True if no later one can bring more."""
        pod = copy.pod
        if copy.gone_at or not pod.started_at:
            return True
        ended, opened = bool(pod.exit or not pod.live), False
        if ended:
            await asyncio.sleep(_HAND_OVER_SECONDS)
        stream = Stream(copy.position, copy.followed_at or pod.started_at, times.now())
        chunks = logs.stream(self._client, pod, pod.main, copy.position.query | {"follow": "true"})
        try:
            async with contextlib.aclosing(chunks):
                async for chunk in chunks:
                    opened = True
                    if news := stream.news(chunk):
                        copy.waiting += news
                        copy.position, copy.caught_up = stream.position, False
                        self._waiting += len(news)
                    del chunk, news  # a hundred copies may be waiting for the bucket
                    await self._store_if_due(copy)
        except ApiError as error:
            copy.caught_up &= not error.passing
            if ended and error.passing:  # try for as long as the Pod is there
                raise
            return ended
        finally:
            if opened:
                copy.followed_at = times.now()
        copy.caught_up |= stream.is_log
        # A proxy may end a stream politely, so only one that began after the run's end is sure to be whole.
        return ended

    async def _store_if_due(self, copy: _Copy) -> None:
        most = _LEAST_PART_BYTES if self._waiting > _ALL_BYTES else _PART_BYTES
        if len(copy.waiting) >= most or times.now() > copy.stored_at + self._interval:
            await self._store(copy)

    async def _store(self, copy: _Copy, *, last: bool = False) -> None:
        if not (copy.waiting or last):
            return
        assert copy.start is not None
        async with self._requests:
            await self._open().put(
                formats.folder_of(copy.attempt), Part(copy.start, last), bytes(copy.waiting), copy.position
            )
        copy.start += len(copy.waiting)
        self._waiting -= len(copy.waiting)
        copy.waiting, copy.stored_at = bytearray(), times.now()
        if copy.pod.live:  # so that the parts can be found even if no leader sees the run's end
            with contextlib.suppress(ApiError):
                await self._tell(copy, None)

    async def _tell(self, copy: _Copy, message: str | None) -> None:
        url = f"{self._url.rstrip('/')}/{formats.folder_of(copy.attempt)}" if self._bucket else None
        if (news := KeptLog(url=url, finished=copy.stored, message=message)) != copy.told:
            await statuses.write(self._cache.items, copy.attempt, news)
            copy.told = news


def _shortfall(copy: _Copy) -> str | None:
    if not copy.caught_up:
        return "Its Pod's log could not be read to its end."
    return "Some lines may have been rotated away before they were copied." if copy.position.has_gap else None


def _pause(failures: int, longest: float) -> float:
    return min(0.5 * 2 ** min(failures, 11), longest) if failures else 2


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


def _shrink_tls_buffers() -> None:
    """asyncio gives each connection up to 512 KiB, with no setting for it, and each run needs one."""
    sslproto.SSLProtocol.max_size = _TLS_BUFFER_KIB * 1024
    constants.FLOW_CONTROL_HIGH_WATER_SSL_READ = 2 * _TLS_BUFFER_KIB  # type: ignore[misc]
