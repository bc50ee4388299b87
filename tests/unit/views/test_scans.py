"""Reading items from the API server's cache."""

import pytest

from usher.api.resources import ITEMS
from usher.kube.client import ApiError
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
    """Its cache is at version 7. It has an item on each of three pages, and claims to have `count`."""

    def __init__(self, count):
        self._count, self.asked = count, []

    async def request(self, *_, **__):
        return {"metadata": {"resourceVersion": "7", "remainingItemCount": self._count - 1}}

    async def pages(self, resource, namespace, since, **_):
        for name in "abc":
            self.asked.append((namespace, since))
            meta = {"namespace": "agents", "name": name, "uid": name, "resourceVersion": "7"}
            yield {"metadata": {"resourceVersion": "7"}, "items": [{"metadata": meta}]}


@pytest.mark.parametrize(("count", "since"), [(scans.MANY, ""), (scans.MANY + 1, "7")])
@pytest.mark.parametrize("namespace", ["", "agents"])
async def test_only_a_long_queue_may_be_a_moment_behind(count, since, namespace):
    server = Backlog(count)
    mirror = Mirror(server, ITEMS, lambda raw, old: Record(*identity(raw)), scope=[namespace])

    await scans.fill(Session(server, "agents"), mirror)

    assert [each.uid for each in mirror.values()] == ["a", "b", "c"]
    assert set(server.asked) == {(namespace, since)}


async def test_the_next_page_is_asked_for_before_this_one_is_used():
    server = Backlog(3)

    assert [len(server.asked) async for _ in scans.items(Session(server, "agents"))] == [2, 3, 3]
