"""Pages and forms, drawn from a copy that is filled by hand."""

import asyncio
import contextlib
import itertools
import ssl

import pytest
from aiohttp.test_utils import make_mocked_request

from tests.rig import build, morning, night
from usher.api import resources
from usher.console import actions, pages
from usher.console.site import Site
from usher.kube.client import ApiError, Client, Conflict
from usher.kube.login import Login
from usher.views import feeds, live, submit
from usher.views.live_picture import LivePicture
from usher.views.session import Session

NAMESPACE = "agents"


class Cluster(Client):
    """Holds what the watches would have brought."""

    def __init__(self):
        super().__init__(Login("https://127.0.0.1:1", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
        self.objects, self._versions = {}, itertools.count(1)
        self.remembering = live._Remembering(self.login)
        self.live = live.Live(Session(self, NAMESPACE), self.remembering)
        self.live._picture = LivePicture(self.live._cache, self.live._repositories)
        self.site = Site(self.live, "", "ada", read_only=False)

    async def get(self, resource, ref):
        return self.objects.get((resource, ref))

    def put(self, raw, status=None, event="MODIFIED"):
        resource, feed = next(each for each in self.live._feeds.items() if each[0].kind == raw["kind"])
        meta, raw = raw["metadata"], raw | ({"status": status} if status else {})
        meta |= {"uid": meta["name"], "resourceVersion": str(next(self._versions)), "generation": 1}
        meta.setdefault("creationTimestamp", morning.stamp())
        self.objects[resource, resources.Ref.of(raw)] = None if event == "DELETED" else raw
        feed.mirror.apply(event, raw)

    async def show(self, page, query="", name=""):
        request = make_mocked_request("GET", f"/?{query}", match_info={"namespace": NAMESPACE, "name": name})
        return (await self.site.handler(page)(request)).text


@pytest.fixture
async def cluster():
    async with Cluster() as cluster, cluster.remembering:
        yield cluster


def stored(**spec):
    raw = night.item("a", **spec)
    del raw["spec"]["input"]
    return raw


_FROM = {"configMapKeyRef": {"name": "prompts", "key": "fix"}}
_UNSTARTED = {"phase": "Starting", "reason": "ImagePullFailed", "attempt": 1, "launchedAt": morning.stamp()}
_LOST = {"attempt": 1, "reason": "Evicted", "message": "It went.", "finishedAt": morning.stamp()}


_SPARSE = [
    (night.item("a"), "The controller has not seen it yet."),
    (stored(inputFrom=_FROM), "It is in ConfigMap prompts"),
    (stored(template=build.template()), "It has no input."),
    (night.item("a", pool="other"), "There is no pool"),
    (night.item("a", pool="invalid"), "is invalid"),
    (night.item("a", seat="other"), "has no seat"),
    (night.item("a", after=["other"]), "There is no item other"),
    (night.item("a", deadline="never"), "cannot be understood"),
    (night.item("a", {"phase": "Queued", "reason": "InputNotFound"}), "once the cause"),
    (night.item("a", {"phase": "Queued", "attempt": 1, "history": [_LOST]}), "Log of attempt 1"),
    (night.item("a", _UNSTARTED), "It holds its slot"),
    (night.item("a", {"phase": "Cancelled", "reason": "Cancelled"}), "Retry"),
    (night.item("a", {"phase": "Succeeded", "attempt": 1, "usage": {"inputTokens": 5}}), "5 in, 0 out"),
]


async def test_an_item_with_little_in_it_is_shown(cluster):
    cluster.put(build.pool("default", NAMESPACE))
    cluster.put(build.pool("invalid", NAMESPACE, defaultOwner="nobody"))
    for item, words in _SPARSE:
        cluster.put(item)
        assert words in await cluster.show(pages.item, name="a")
        assert f"item-{NAMESPACE}/a" in await cluster.show(pages.work)
        assert "Seats of pool default" in await cluster.show(pages.now)
        cluster.put(item, event="DELETED")


async def test_an_item_that_is_deleted_while_it_is_shown_is_said_to_be_missing(cluster):
    cluster.put(item := night.item("a", night.delivered()))
    assert "Succeeded" in await cluster.show(pages.item, name="a")
    cluster.put(item, event="DELETED")
    assert "There is no HarnessQueueItem" in await cluster.show(pages.item, name="a")


async def test_objects_that_the_controller_has_not_seen_are_shown(cluster):
    cluster.put(build.pool("default", NAMESPACE))
    cluster.put(build.loop("sweep", NAMESPACE, expectEvery="1h"))
    cluster.put(build.request("may-i", NAMESPACE))
    cluster.put(build.reclaim("tree", NAMESPACE, node="node-1", path="/tmp/tree", kind="Tmp"))
    cluster.put(build.freeze("later", **{"from": morning.stamp(hours=-1)}))
    cluster.put(build.freeze("odd", until="soon"))
    assert "The controller has not seen it yet." in await cluster.show(pages.loops)
    assert "Answer may-i" in await cluster.show(pages.inbox)
    assert "Not judged yet" in await cluster.show(pages.disks)
    now = await cluster.show(pages.now)
    assert all(words in now for words in ("not counted them yet", "Thaw later", "cannot be understood"))


@pytest.mark.parametrize(
    ("spec", "status", "words"),
    [
        ({"defaultOwner": "nobody"}, None, "defaultOwner names"),
        ({"budget": {"timeZone": "Nowhere/Land"}}, None, "budget.timeZone"),
        (
            {},
            {"type": "Ready", "status": "False", "reason": "ProfileInvalid"},  # a message is optional
            "Profile invalid",
        ),
    ],
)
async def test_an_invalid_pool_needs_a_person_whether_or_not_the_controller_has_said_so(
    cluster, spec, status, words
):
    conditions = status and {"conditions": [status | {"lastTransitionTime": morning.stamp()}]}
    cluster.put(build.pool("default", NAMESPACE, **spec), conditions)
    now = await cluster.show(pages.now)
    assert ("1 thing needs you" in now, words in now) == (True, True)


async def test_items_that_may_no_longer_be_listed_are_said_to_be_out_of_date(cluster):
    refusal = ApiError('User "system:anonymous" cannot list them', 403)
    cluster.live._feeds[resources.POOLS]._note(refusal)
    assert 'id="stale"' not in await cluster.show(pages.work)
    cluster.put(night.item("a"))
    cluster.live._feeds[resources.ITEMS]._note(refusal)
    assert 'id="stale"' in await cluster.show(pages.work)


async def test_the_copy_catches_up_after_a_refused_credential_and_an_expired_watch(cluster, monkeypatch):
    def listed(name, version):
        raw = night.item(name)
        raw["metadata"] |= {"uid": name, "resourceVersion": version, "generation": 1}
        return {"metadata": {"resourceVersion": version}, "items": [raw]}

    async def next_list(*_, **__):
        yield lists.pop(0)

    @contextlib.asynccontextmanager
    async def watch(resource, since, *_, **__):
        page = await cluster.show(pages.work)
        seen.append((since, 'id="stale"' in page, "/old" in page, "/new" in page))
        raise faults.pop(0)
        yield

    lists, seen = [listed("old", "1"), listed("new", "9")], []
    faults = [ApiError("Unauthorized", 401), ApiError("Expired", 410), asyncio.CancelledError()]
    monkeypatch.setattr(cluster, "pages", next_list)
    monkeypatch.setattr(cluster, "watch", watch)
    monkeypatch.setattr(feeds, "_RETRY_SECONDS", 0)
    with pytest.raises(asyncio.CancelledError):
        await cluster.live._feeds[resources.ITEMS].run()
    assert seen == [("1", False, True, False), ("1", True, True, False), ("9", False, False, True)]
    assert [each.ref.name for each in cluster.live._cache.items.values()] == ["new"]


async def test_an_item_that_was_seen_outlasts_a_read_that_fails(cluster, monkeypatch):
    async def silence(*_):
        raise ApiError("no answer")

    cluster.put(night.item("a", night.delivered()))
    await cluster.show(pages.item, name="a")
    cluster.put(night.item("a", night.delivered()))
    monkeypatch.setattr(cluster, "get", silence)
    assert "Cannot reach" in await cluster.show(pages.item, name="a")
    cluster.live._feeds[resources.ITEMS]._note(ApiError("no answer"))
    assert "Succeeded" in await cluster.show(pages.item, name="a")


async def test_a_conflict_over_a_quota_is_not_taken_for_an_item_that_was_queued(cluster, monkeypatch):
    async def refuse(*_):
        raise Conflict('Operation cannot be fulfilled on resourcequotas "items"', 409)

    monkeypatch.setattr(submit, "item", refuse)
    with pytest.raises(Conflict):
        await actions._submit(actions.Form(cluster.live, {"text": "Hello.", "seat": "TC", "once": "0" * 16}))


async def test_a_form_says_when_its_item_is_in_another_namespace(cluster):
    cluster.put(night.item("a", namespace="other"))
    for action in "cancel", "resume", "priority", "retry", "followup":
        request = make_mocked_request("GET", "/?name=a&namespace=other", match_info={"action": action})
        assert "in namespace other" in (await actions.Actions(cluster.site).ask(request)).text
