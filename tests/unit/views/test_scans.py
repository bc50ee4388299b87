"""Reading items from the API server's cache."""

import pytest

from usher.api.resources import ITEMS
from usher.kube.client import ApiError, PageTooLarge
from usher.kube.mirror import Mirror, Record, identity
from usher.views import scans
from usher.views.session import Session


class Server:
    """Its cache is at version 7, and fails after one page."""

    def __init__(self, status):
        self._status = status

    async def request(self, *_, **__):
        return {"metadata": {"resourceVersion": "7"}}

    async def pages(self, resource, namespace, since, **_):
        yield {"items": [{"metadata": {"uid": "a"}}]}
        if since == "7":
            raise ApiError("refused", self._status)
        yield {"items": [{"metadata": {"uid": "b"}}]}


async def scan(status):
    return [raw["metadata"]["uid"] async for raw in scans.items(Session(Server(status), "agents"))]


@pytest.mark.parametrize("status", [410, 504])
async def test_a_version_that_cannot_be_served_loses_and_repeats_no_item(status):
    assert await scan(status) == ["a", "b"]


async def test_any_other_error_is_not_taken_for_the_end_of_the_list():
    with pytest.raises(ApiError, match="refused"):
        await scan(500)


class Backlog:
    """Each list has one item, which is named for where it came from."""

    def __init__(self, count, size):
        self._count, self._size = count, size

    async def request(self, method, path, query, timeout, most=None):
        assert path == ITEMS.path("agents")
        if query == {"limit": "1"}:
            return {"metadata": {"remainingItemCount": self._count - 1}}
        if self._size > most:
            raise PageTooLarge
        return self._list("cache")

    async def pages(self, *_, **__):
        yield self._list("etcd")

    def _list(self, name):
        meta = {"namespace": "agents", "name": name, "uid": name, "resourceVersion": "7"}
        return {"metadata": {"resourceVersion": "7"}, "items": [{"metadata": meta}]}


@pytest.mark.parametrize(
    ("count", "size", "source"), [(1000, 2**20, "etcd"), (1001, 2**20, "cache"), (1001, 2**30, "etcd")]
)
async def test_only_a_long_queue_that_fits_in_one_reply_comes_from_the_cache(count, size, source):
    server = Backlog(count, size)
    mirror = Mirror(server, ITEMS, lambda raw, old: Record(*identity(raw)), scope=["agents"])

    await scans.fill(Session(server, "agents"), mirror)

    assert [each.uid for each in mirror.values()] == [source]
