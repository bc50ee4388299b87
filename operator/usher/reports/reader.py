"""The one reader of report lines. It fetches a piece of a Pod's log once, for all who follow that log."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol
from weakref import WeakValueDictionary

from usher.api import times
from usher.api.resources import Ref
from usher.kube.client import ApiError
from usher.kube.mirror import Mirror
from usher.kube.work import WorkQueue
from usher.reports import logs
from usher.reports.lines import Excerpt
from usher.state.builtin import Pod

log = logging.getLogger(__name__)

_TRIES_AT_THE_END = 5
_FOR_LAST_WORDS = timedelta(seconds=12)  # a little longer than a request may take
_QUIET_INTERVALS = 20


class Unreadable(Exception):
    """The request for a log failed."""


class Reading(NamedTuple):
    began: datetime
    after: str  # the cursor that it was asked from
    excerpt: Excerpt
    end: Excerpt | None  # the last lines, if the excerpt falls short of them


class Follower(Protocol):
    def cursor(self, pod: Pod) -> str | None:
        """The timestamp of the last line that it took: empty at first, and None if it ignores this Pod."""

    async def take(self, pod: Pod, reading: Reading) -> None:
        """The reading may begin before its cursor."""

    def forget(self, pod: Pod) -> None:
        """The Pod has gone."""


class RegularFollower(Follower, Protocol):
    def is_eager(self, pod: Pod) -> bool:
        """If none is, the log is read ever more seldom as the run gets older."""


class ReportReader:
    def __init__(self, pods: Mirror[Pod], interval: timedelta) -> None:
        self.work = WorkQueue("reports", self.reconcile, workers=8)
        self.regular: list[RegularFollower] = []  # served in each interval, and at a run's end
        self.occasional: list[Follower] = []  # call `read` when they need it
        self.on_finished: Callable[[Pod], None] = lambda pod: None
        self.on_read: Callable[[Pod, Reading], None] = lambda pod, reading: None
        self._pods, self._interval = pods, interval
        self._tries_left: dict[str, int] = {}
        self._ended_at: dict[str, datetime] = {}  # until the first try since
        self._turns = WeakValueDictionary[str, asyncio.Lock]()  # one reading of a Pod at a time

    def has_read(self, pod: Pod) -> bool:
        """Whether the Pod may go without a report being lost."""
        return not self._tries_left.get(pod.uid)

    def last_words_due(self, pod: Pod) -> datetime | None:
        """Until when the end of its attempt should wait for a last reading."""
        ended_at = self._ended_at.get(pod.uid)
        return ended_at + _FOR_LAST_WORDS if ended_at and times.now() < ended_at + _FOR_LAST_WORDS else None

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        moved = new and new.started_at and not (old and old.started_at and _stage(old) == _stage(new))
        if new and moved and any(each.cursor(new) is not None for each in self.regular):
            self._tries_left[new.uid] = _TRIES_AT_THE_END
            self._ended_at |= {} if new.live else {new.uid: times.now()}
            # A Pod that is told to stop may soon be gone, and its log with it.
            self.work.add(new.ref, 0 if any(_stage(new)) else self._interval.total_seconds() / 5)
        elif old and not new:
            self._tries_left.pop(old.uid, None)
            self._ended_at.pop(old.uid, None)
            for follower in (*self.regular, *self.occasional):
                follower.forget(old)

    async def reconcile(self, ref: Ref) -> datetime | None:
        if (pod := self._pods.get(ref)) is None or self.has_read(pod):
            return None
        served: list[Follower] = []
        try:
            for follower in sorted(self.regular, key=lambda each: each.cursor(pod) or ""):
                if follower not in served:
                    served += await self.read(pod, follower)
        except Unreadable as error:
            log.warning("Cannot read a log", extra={"pod": str(ref), "cause": str(error)})
            self._spend(pod, 1)
            return self._next_reading(pod)
        self._spend(pod, _TRIES_AT_THE_END)
        return self._next_reading(pod) if pod.live else None

    def _next_reading(self, pod: Pod) -> datetime:
        now = times.now()
        if not pod.live or any(each.is_eager(pod) for each in self.regular):
            return now + self._interval
        return now + min(
            max(self._interval, now - (pod.started_at or now)), _QUIET_INTERVALS * self._interval
        )

    def _spend(self, pod: Pod, tries: int) -> None:
        if not pod.live and pod.uid in self._tries_left:
            self._tries_left[pod.uid] = max(0, self._tries_left[pod.uid] - tries)
            self._ended_at.pop(pod.uid, None)
            self.on_finished(pod)

    async def read(self, pod: Pod, asker: Follower) -> list[Follower]:
        """Read on from the asker's cursor. Returns those who took the reading."""
        async with self._turns.setdefault(pod.uid, asyncio.Lock()):
            if (after := asker.cursor(pod)) is None:
                return []
            reading, served = await self._fetch(pod, after), [asker]
            self.on_read(pod, reading)
            await asker.take(pod, reading)
            for other in (*self.regular, *self.occasional):
                if other is not asker and _covers(reading, other.cursor(pod)):
                    with suppress(ApiError):  # its cursor stays, and it fails nobody else
                        await other.take(pod, reading)
                        served.append(other)
            return served

    async def _fetch(self, pod: Pod, after: str) -> Reading:
        began, client = times.now(), self._pods.client
        try:
            excerpt = await logs.since(client, pod, after)
            end = await logs.end(client, pod) if excerpt.cut else None
        except ApiError as error:
            raise Unreadable(str(error)) from error
        return Reading(began, after, excerpt, end)


def _stage(pod: Pod) -> tuple[bool, ...]:
    return bool(pod.disturbed_at), bool(pod.exit), not pod.live


def _covers(reading: Reading, cursor: str | None) -> bool:
    """Whether it holds all that is new to another follower. A log is served from a whole second."""
    return cursor is not None and cursor[:19] >= reading.after[:19] and not reading.excerpt.cut
