"""Keeps the end of each attempt that did not succeed in a ConfigMap, and removes the oldest of those."""

import contextlib
import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus

from usher.api import labels, text, times
from usher.api.item import KeptLog, Phase
from usher.api.resources import CONFIG_MAPS, Ref
from usher.kube.client import ApiError, Conflict
from usher.kube.work import WorkQueue
from usher.logs import formats, stamps, statuses, tails
from usher.reports import logs
from usher.reports.reader import Reading
from usher.state.builtin import AttemptOf, Pod
from usher.state.cache import Cache
from usher.state.records import Item

_TRIES = 10  # to read the log of a Pod that has ended
_QUICK_TRIES = 2  # for which its Job waits
_PAUSE = timedelta(seconds=1)  # which doubles
_LONG_AGO = timedelta(minutes=15)  # so an earlier leader has dealt with it
_ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


@dataclass(slots=True)
class _Tail:
    pod: Pod
    packed: bytes = zlib.compress(b"")
    complete: bool = False
    failures: int = 0
    read: bool = False

    @property
    def lines(self) -> bytes:
        return zlib.decompress(self.packed)

    def add(self, piece: bytes) -> None:
        if piece:
            self.packed = zlib.compress(tails.joined(self.lines, piece), 1)


def is_wanted(item: Item | None, pod: Pod) -> bool | None:
    """Whether the attempt did not succeed. None while it still may."""
    if item is None:
        return False
    if item.attempt == pod.attempt and item.finished:
        return item.phase != Phase.SUCCEEDED
    if item.finished or item.attempt + item.waiting > (pod.attempt or 0):
        return True
    # Its log goes with it, and so before its end has been recorded.
    return True if pod.disturbed_at and not (pod.exit and pod.exit.code == 0) else None


class TailReconciler:
    def __init__(self, cache: Cache, most: int) -> None:
        # A worker stays with a Pod through its grace period, and a drain stops many at once.
        self.work = WorkQueue("log tails", self.reconcile, workers=64)
        self.pruning = WorkQueue("kept logs", self._prune, workers=1)
        self._cache, self._client, self._most = cache, cache.client, most
        self._tails: dict[Ref, dict[AttemptOf, _Tail]] = {}  # by item

    def is_busy(self, attempt: AttemptOf) -> bool:
        tail = self._tail(attempt)
        return tail is not None and tail.failures < _QUICK_TRIES

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if not (self._most and pod and (attempt := statuses.attempt_of(pod))):
            return
        tail = self._tail(attempt)
        begins = new and new.has_logs and not (old and old.has_logs)
        if tail is None and begins and not self._ended_long_ago(attempt):
            tail = self._tails.setdefault(attempt.item, {})[attempt] = _Tail(pod)
        if tail:
            tail.pod = pod
            self.work.add(attempt)

    def item_changed(self, item: Item) -> None:
        for attempt in self._tails.get(item.ref, ()):
            self.work.add(attempt)

    def log_read(self, pod: Pod, reading: Reading) -> None:
        """What was read for reports is all that is left if the node dies."""
        if (attempt := statuses.attempt_of(pod)) and (tail := self._tail(attempt)):
            for excerpt in filter(None, (reading.excerpt, reading.end)):
                tail.add(excerpt.data)
            last = reading.end or reading.excerpt
            tail.complete |= bool(pod.exit and not last.cut and stamps.first(last.data))

    async def reconcile(self, attempt: AttemptOf) -> datetime | None:
        if (tail := self._tail(attempt)) is None:
            return None
        wanted = is_wanted(statuses.item_of(self._cache.items, attempt), tail.pod)
        if wanted is None:
            return None
        if wanted and not await self._read_the_end(tail):
            return times.now() + _PAUSE * (1 << max(0, tail.failures - 1))
        if wanted:
            await self._save(attempt, tail)
        del self._tails[attempt.item][attempt]
        if not self._tails[attempt.item]:
            del self._tails[attempt.item]
        return None

    async def _read_the_end(self, tail: _Tail) -> bool:
        """False if another try may bring more."""
        pod, piece = tail.pod, b""
        node = self._cache.nodes.get(Ref("", pod.node or ""))
        gone = not self._cache.workloads.pods.get(pod.ref) or (node and node.silent)
        if tail.read or gone or tail.failures >= _TRIES:
            return True
        init = None if pod.started_at else pod.init_failure or pod.initializing
        query = {"tailLines": str(tails.KEPT_LINES + 1), "follow": str(pod.live).lower()}
        if not pod.live:
            await self._client.precedence.give_way()
        try:
            async for chunk in logs.stream(self._client, pod, init.container if init else pod.main, query):
                piece = tails.shortened(piece + chunk)
        except ApiError:
            tail.failures += not pod.live
            return False
        finally:
            tail.add(piece)
        tail.read = True
        tail.complete |= bool(stamps.first(piece) or not (piece or tail.lines))
        return True

    async def _save(self, attempt: AttemptOf, tail: _Tail) -> None:
        kept, exit_ = tails.text(tail.lines, complete=tail.complete), tail.pod.exit
        try:
            with contextlib.suppress(Conflict):  # an earlier leader's
                manifest = formats.config_map(attempt, kept, (exit_ and exit_.time) or times.now())
                await self._client.create(CONFIG_MAPS, manifest)
        except ApiError as error:
            if error.passing or error.status == HTTPStatus.UNAUTHORIZED:
                raise
            message = text.clip(f"The end of its log could not be kept: {error}", 512)
            await statuses.write(self._cache.items, attempt, KeptLog(message=message))
        self.pruning.add(attempt.item.namespace, 1)

    async def _prune(self, namespace: str) -> None:
        path, query = CONFIG_MAPS.path(namespace), {"labelSelector": formats.LABEL}
        found = await self._client.request("GET", path, query=query, accept=_ONLY_METADATA)
        kept = sorted(
            (each["metadata"] for each in found["items"] or ()),
            key=lambda meta: (
                meta.get("annotations", {}).get(labels.ENDED, ""),
                int(meta["resourceVersion"]),
            ),
        )
        for meta in kept[: -self._most]:
            await self._client.precedence.give_way()
            await self._client.delete(CONFIG_MAPS, Ref(namespace, meta["name"]), uid=meta["uid"])

    def _tail(self, attempt: AttemptOf) -> _Tail | None:
        return self._tails.get(attempt.item, {}).get(attempt)

    def _ended_long_ago(self, attempt: AttemptOf) -> bool:
        item = statuses.item_of(self._cache.items, attempt)
        ended = item and (item.finished_at or (item.attempt > attempt.number and item.launched_at))
        return bool(ended and ended < times.now() - _LONG_AGO)
