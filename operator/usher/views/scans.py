"""Reading all items, however many there are."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any

from usher.api.resources import ITEMS, Json
from usher.kube.client import ApiError, Garbled, PageTooLarge
from usher.kube.mirror import Mirror
from usher.runs.successors import Successors
from usher.views.session import Session

MANY = 1000  # items
_MOST_BYTES = 64 * 2**20
# The cache's version has been compacted, or another API server has not reached it.
_VERSION_UNUSABLE = HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT


async def items(session: Session, everywhere: bool = False, selector: str = "") -> AsyncIterator[Json]:
    """From the API server's cache, which may be a moment behind, and is several times quicker than etcd."""
    namespace, seen = session.scope(everywhere), set[str]()
    for since in await _cached_version(session, namespace), "":
        try:
            async for page in session.client.pages(ITEMS, namespace, since, labelSelector=selector):
                for raw in page["items"]:
                    if (uid := raw["metadata"]["uid"]) not in seen:
                        seen.add(uid)
                        yield raw
            return
        except ApiError as error:
            if not since or error.status not in _VERSION_UNUSABLE:
                raise


async def fill(session: Session, mirror: Mirror[Any]) -> None:
    """A mirror of items. Only a long queue comes from the cache, which may be a moment behind."""
    for namespace in mirror.parts:
        if found := await _long_list(session, namespace):
            for raw in found:
                mirror.put(raw)
        else:
            await mirror.relist(namespace)


async def _long_list(session: Session, namespace: str) -> list[Json] | None:
    """In one reply: once etcd has been compacted, the cache may serve no page but the first."""
    get = partial(session.client.request, "GET", ITEMS.path(namespace), timeout=60)
    first = await get(query={"limit": "1"})
    if first.get("metadata", {}).get("remainingItemCount", 0) >= MANY:
        with suppress(PageTooLarge):
            return (await get(query={"resourceVersion": "0"}, most=_MOST_BYTES)).get("items")
    return None


async def successors(session: Session, everywhere: bool = False) -> Successors:
    found = Successors()
    async for raw in items(session, everywhere):
        found.add(raw)
    return found


async def _cached_version(session: Session, namespace: str) -> str:
    """A list at version 0 comes from the cache too, but all in one reply. So this one matches nothing."""
    query = {"resourceVersion": "0", "fieldSelector": "metadata.name=-"}
    reply = await session.client.request("GET", ITEMS.path(namespace), query=query)
    if "resourceVersion" not in reply.get("metadata", {}):
        raise Garbled
    return str(reply["metadata"]["resourceVersion"])
