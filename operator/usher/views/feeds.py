"""Keeping a mirror up to date with a user's own rights, whatever those are and whatever the server does."""

import asyncio
import time
from collections.abc import Callable
from datetime import datetime
from http import HTTPStatus
from typing import Any

from usher.api import times
from usher.api.resources import Json, Ref
from usher.kube.client import ApiError
from usher.kube.mirror import Mirror, R

_WATCH_SECONDS = 30  # one that has died in silence is noticed a third later
_RETRY_SECONDS = 1
_POLL_SECONDS = 5


class Twinned(Mirror[R]):
    """A mirror that also fills another of the same kind, so that the two share one watch."""

    def __init__(self, twin: Mirror[Any], parse: Callable[[Json, R | None], R | None]) -> None:
        super().__init__(twin.client, twin.resource, parse, scope=twin.parts)
        self._twin = twin

    def put(self, raw: Json) -> None:
        self._twin.put(raw)
        super().put(raw)

    def _remove(self, ref: Ref, version: int) -> None:
        self._twin._remove(ref, version)
        super()._remove(ref, version)


class Feed:
    def __init__(self, mirror: Mirror[Any], changed: Callable[[], None]) -> None:
        """`changed` is called when the feed fails or recovers."""
        self.mirror, self._changed = mirror, changed
        self.tried = asyncio.Event()
        self.error: ApiError | None = None
        self.failed_at: datetime | None = None
        (self._namespace,) = mirror.parts
        self._version = ""

    @property
    def refused(self) -> bool:
        return bool(self.error and self.error.status == HTTPStatus.FORBIDDEN)

    async def run(self) -> None:
        while True:
            began, pause = time.monotonic(), 0.1
            try:
                if not self._version:
                    self._version = await self.mirror.relist(self._namespace)
                    self._note(None)
                await self._watch()
            except ApiError as error:
                if error.status == HTTPStatus.FORBIDDEN:
                    if not self._version:
                        self._note(error)
                    # The chart's roles may list Jobs and Pods, but not watch them. A slow list is rarer.
                    self._version, pause = "", min(max(_POLL_SECONDS, 4 * (time.monotonic() - began)), 60)
                elif error.status == HTTPStatus.GONE:  # the server no longer has what was missed
                    self._version = ""
                else:
                    self._note(error)
                    pause = _RETRY_SECONDS
            await asyncio.sleep(pause)

    async def _watch(self) -> None:
        mirror = self.mirror
        async with mirror.client.watch(
            mirror.resource, self._version, _WATCH_SECONDS, self._namespace, **mirror.selectors
        ) as events:
            self._note(None)
            async for event in events:
                if event["type"] != "BOOKMARK":
                    mirror.apply(event["type"], event["object"])
                self._version = event["object"]["metadata"]["resourceVersion"]

    def _note(self, error: ApiError | None) -> None:
        self.tried.set()
        news = str(error) != str(self.error)
        self.error, self.failed_at = error, (self.failed_at or times.now()) if error else None
        if news:
            self._changed()
