"""Follows items to their ends. A watch also tells of one that ends and is removed between two looks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from http import HTTPStatus

from usher.api.item import FINAL
from usher.api.resources import ITEMS, Json, Ref
from usher.kube.client import ApiError
from usher.views import items
from usher.views.batches import Batch
from usher.views.patience import Note, Outage, patiently
from usher.views.session import Session, if_allowed

Change = tuple[str, Json | None]  # an item's name and its status, or None if it was deleted unfinished

_WATCH_SECONDS = 30
_POLL = 0.5


class Progress:
    def __init__(self, session: Session, found: list[Json], selector: str, note: Note) -> None:
        self._session, self._selector, self._note = session, selector, note
        self._open = {Ref.of(raw).name: raw["metadata"]["uid"] for raw in found}
        self._changes: asyncio.Queue[Change | Exception | None] = asyncio.Queue()
        self._latest: dict[str, Json] = {}
        for raw in found:
            self._take(raw)

    def has_left(self, name: str, pod_name: str | None) -> bool:
        """Whether that attempt is over. This may be ahead of `changes`."""
        return name not in self._open or self._latest[name].get("podName") != pod_name

    async def changes(self) -> AsyncIterator[Change]:
        """Until each item has ended or gone."""
        while change := await self._changes.get():
            if isinstance(change, Exception):
                raise change
            yield change

    async def run(self, version: str | None) -> None:
        try:
            await self._watch(version)
            while self._open:  # for a user who may not watch
                await asyncio.sleep(_POLL)
                await patiently(self._reread, self._note)
        except Exception as error:
            self._changes.put_nowait(error)
        self._changes.put_nowait(None)

    async def _watch(self, version: str | None) -> None:
        client, namespace, outage = self._session.client, self._session.namespace, Outage(self._note)
        while self._open and version:
            only = f"metadata.name={next(iter(self._open))}" if len(self._open) == 1 else ""
            try:
                async with client.watch(
                    ITEMS, version, _WATCH_SECONDS, namespace, fieldSelector=only
                ) as events:
                    outage.end()
                    async for event in events:
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            self._take(event["object"], deleted=event["type"] == "DELETED")
                        if not self._open:
                            return
            except ApiError as error:
                if error.status == HTTPStatus.FORBIDDEN:
                    return
                if error.status == HTTPStatus.GONE:  # the server no longer has what was missed
                    version = await patiently(partial(_version, self._session), self._note)
                    await patiently(self._reread, self._note)
                else:
                    await outage.sit_out(error)
            await asyncio.sleep(_POLL)

    async def _reread(self) -> None:
        found = await self._session.list(ITEMS, selector=self._selector) if self._selector else []
        listed = {Ref.of(raw).name: raw for raw in found}
        for name, uid in list(self._open.items()):
            raw = listed.get(name) or await self._session.client.get(
                ITEMS, Ref(self._session.namespace, name)
            )
            if raw and raw["metadata"]["uid"] == uid:
                self._take(raw)
            else:
                self._lose(name)

    def _take(self, raw: Json, deleted: bool = False) -> None:
        name, status = Ref.of(raw).name, raw.get("status", {})
        if self._open.get(name) != raw["metadata"]["uid"]:
            return
        if status != self._latest.get(name):
            self._latest[name] = status
            self._changes.put_nowait((name, status))
        if status.get("phase") in FINAL:
            del self._open[name]
        elif deleted:
            self._lose(name)

    def _lose(self, name: str) -> None:
        del self._open[name]
        self._changes.put_nowait((name, None))


@contextlib.asynccontextmanager
async def of(
    session: Session, batch: Batch, names: list[str] | None, selector: str, note: Note
) -> AsyncIterator[Progress]:
    version = await patiently(partial(_version, session), note)  # first, so that the watch misses nothing
    progress = Progress(session, await items.chosen(session, batch, names, selector), selector, note)
    running = asyncio.create_task(progress.run(version))
    try:
        yield progress
    finally:
        running.cancel()
        await asyncio.wait([running])


async def _version(session: Session) -> str | None:
    """Where a watch would start now. None for a user who may not list."""
    path = ITEMS.path(session.namespace)
    page = await if_allowed(session.client.request("GET", path, query={"limit": "1"}))
    return str(page.get("metadata", {}).get("resourceVersion", "")) if page else None
