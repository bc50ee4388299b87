"""Reading all items, however many there are, a page at a time."""

import asyncio
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Any

from usher.api.resources import ITEMS, Json
from usher.kube.client import ApiError, Garbled
from usher.kube.mirror import Mirror
from usher.runs.successors import Successors
from usher.views.session import Session

MANY = 1000  # items
# The cache's version has been compacted, or another API server has not reached it.
_VERSION_UNUSABLE = HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT


def items(session: Session, everywhere: bool = False, selector: str = "") -> AsyncIterator[Json]:
    """From the API server's cache, which may be a moment behind, and is several times quicker than etcd."""
    return _cached(session, session.scope(everywhere), selector)


async def fill(session: Session, mirror: Mirror[Any]) -> None:
    """A mirror of items. A few are read as they are now, and very many from the cache."""
    for namespace in mirror.parts:
        first = await session.client.request("GET", ITEMS.path(namespace), query={"limit": "1"}, timeout=60)
        if first.get("metadata", {}).get("remainingItemCount", 0) < MANY:
            await mirror.relist(namespace)
        else:
            async for raw in _cached(session, namespace):
                mirror.put(raw)


async def successors(session: Session, everywhere: bool = False) -> Successors:
    found = Successors()
    async for raw in items(session, everywhere):
        found.add(raw)
    return found


async def _cached(session: Session, namespace: str, selector: str = "") -> AsyncIterator[Json]:
    seen = set[str]()
    for since in await _cached_version(session, namespace), "":
        try:
            async for page in _read_ahead(
                session.client.pages(ITEMS, namespace, since, labelSelector=selector)
            ):
                for raw in page["items"]:
                    if (uid := raw["metadata"]["uid"]) not in seen:
                        seen.add(uid)
                        yield raw
            return
        except ApiError as error:
            if not since or error.status not in _VERSION_UNUSABLE:
                raise


async def _read_ahead(pages: AsyncIterator[Json]) -> AsyncIterator[Json]:
    """The API server prepares the next page while the caller works through this one."""
    coming = asyncio.ensure_future(anext(pages, None))
    try:
        while page := await coming:
            coming = asyncio.ensure_future(anext(pages, None))
            await asyncio.sleep(0)  # for the request to go out
            yield page
    finally:
        coming.cancel()


async def _cached_version(session: Session, namespace: str) -> str:
    """A list at version 0 comes from the cache too, but all in one reply. So this one matches nothing."""
    query = {"resourceVersion": "0", "fieldSelector": "metadata.name=-"}
    reply = await session.client.request("GET", ITEMS.path(namespace), query=query)
    if "resourceVersion" not in reply.get("metadata", {}):
        raise Garbled
    return str(reply["metadata"]["resourceVersion"])
