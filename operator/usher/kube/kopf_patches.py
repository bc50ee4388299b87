"""All that rests on how kopf works inside. Each patch has a test in test_kopf_patches.py."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, cast

import kopf
from aiohttp import ClientError, ClientHandlerType, ClientPayloadError, ClientRequest, ClientResponse
from kopf._core.reactor.inventory import ResourceMemories, ResourceMemory
from pydantic_core import to_json

from usher.api.resources import Json
from usher.kube import client, replies
from usher.kube.mirror import Mirror, identity

log = logging.getLogger("usher.kube.watches")

_EXPIRED = b'{"type": "ERROR", "object": {"code": 410}}\n'
_BOOKMARK = b'{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "%d"}}}\n'


@dataclass
class Feed:
    """One watch: a mirror's kind, in one namespace or in all."""

    mirror: Mirror[Any]
    part: str
    opened: float = field(default_factory=time.monotonic)

    def set_fault(self, fault: str | None) -> None:
        self.mirror.set_fault(fault, self.part)


async def intercept(
    feeds: Mapping[str, Feed], root: str, request: ClientRequest, send: ClientHandlerType
) -> ClientResponse:
    """A middleware for kopf's session: kopf tells no one that a watch is down, and dies of most refusals."""
    path = request.url.path.removeprefix(root)
    feed = feeds.get(path)
    while True:
        try:
            if not feed:  # discovery, which kopf tries only once
                return await _answer(request, send)
            return await (_watch if "watch" in request.url.query else _list)(feed, request, send)
        except client.ApiError as error:
            await _failed(feed, path, str(error))
            if feed:  # after this error alone, kopf tries again without logging it a second time
                raise ClientPayloadError(str(error)) from None


async def _list(feed: Feed, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """kopf does not say when its list ends, nor what is gone. So it gets only a version, and we list."""
    feed.set_fault(feed.mirror.fault or "their watch fell behind, and they are being listed again")
    request.url = request.url.with_query(labelSelector="usher.dev/nothing", resourceVersion="0")
    response = await _answer(request, send)
    try:
        await feed.mirror.relist(feed.part, since=(await response.json())["metadata"]["resourceVersion"])
    except client.ApiError:
        # The cache of a quiet kind can stay at a version that etcd has compacted, and a later page needs.
        await feed.mirror.relist(feed.part)
    return response


async def _watch(feed: Feed, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """kopf lists again after an event with code 410, and dies of any other error, or of 410 as a status."""
    response = await _answer(request, send, HTTPStatus.GONE)
    if response.ok:
        feed.opened = time.monotonic()
        feed.set_fault(None)
    response.content = cast(Any, _Stream(response.content, feed, expired=not response.ok))
    response.status = HTTPStatus.OK
    return response


@dataclass
class _Stream:
    """A watch's body, as kopf is to read it."""

    content: Any
    feed: Feed
    expired: bool

    def __getattr__(self, name: str) -> Any:
        return getattr(self.content, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        if self.expired:
            yield _EXPIRED
        rest = b""
        async for chunk in self.content.iter_chunked(size):
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                yield await self._for_kopf(line)

    async def _for_kopf(self, line: bytes) -> bytes:
        match event := replies.parse(line):
            case {"type": "ERROR", "object": error}:  # a busy API server also sends 429, 500 and 504
                if error.get("code") != HTTPStatus.GONE:
                    cause = error.get("message") or "their watch failed"
                    await _failed(self.feed, self.feed.mirror.resource.path(), cause)
                return _EXPIRED
            case {"type": "ADDED" | "MODIFIED", "object": raw}:
                ref, _, version = identity(raw)
                # Most events echo a write of ours, and kopf would spend a fifth of our CPU time on them.
                if self.feed.mirror.has_seen(ref, version):
                    return _BOOKMARK % version
        return to_json(event) + b"\n"


async def _answer(request: ClientRequest, send: ClientHandlerType, *tolerated: int) -> ClientResponse:
    try:
        response = await send(request)
        if response.ok or response.status in tolerated:
            return response
        error = client.refusal(response.status, await response.read())
    except (ClientError, OSError) as cause:
        raise client.silence(cause) from None
    if response.status == HTTPStatus.TOO_MANY_REQUESTS:
        await asyncio.sleep(client.retry_after(response))
    raise error


async def _failed(feed: Feed | None, path: str, cause: str) -> None:
    log.warning("Cannot watch", extra={"path": path, "cause": cause})
    if feed:
        feed.set_fault(cause)
    await asyncio.sleep(1)


async def store(event: kopf.RawEvent, param: Mirror[Any], **_: Any) -> None:
    raw = cast(Json, event["object"])
    param.apply(event["type"], raw)
    raw.clear()  # kopf's worker ends in a reference cycle, which would keep all of it for long


class NoDiffs(kopf.MultiDiffBaseStorage):
    """kopf copies every object for a diff that `on.event` never sees, at four times the cost of parsing."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


class NoMemories(ResourceMemories):
    """kopf keeps a note on every object, and for ever if it misses the deletion. No handler uses it."""

    async def recall(self, raw_body: kopf.RawBody, **_: Any) -> ResourceMemory:
        return ResourceMemory()


async def stop_orphans() -> None:
    """When one watcher fails, kopf leaves the others running, and they can swallow a cancellation."""
    while orphans := [each for each in asyncio.all_tasks() if each.get_name().startswith("watcher for ")]:
        for orphan in orphans:
            orphan.cancel()
        await asyncio.wait(orphans, timeout=0.1)
