"""One copy of all that a user may read, kept by watches, for a face that stays open."""

import asyncio
import contextlib
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pydantic_core import from_json, to_json

from usher.activity.graph import Graph
from usher.activity.window import Window
from usher.api import resources, times
from usher.api.item import Phase
from usher.api.reasons import Reason
from usher.api.resources import ITEMS, LEASES, LOOPS, RECLAIMS, REPOSITORIES, REQUESTS, Json, Ref, Resource
from usher.kube.client import ApiError, Client
from usher.kube.mirror import Mirror, Record, identity
from usher.runs import repositories
from usher.state.cache import Cache
from usher.views import reclaim, story, why
from usher.views.feeds import Feed, Twinned
from usher.views.live_items import LiveItems
from usher.views.live_picture import LivePicture
from usher.views.session import Session, explained, if_allowed, missing

_RECENT = 32  # items that are kept whole, since someone has looked at them
_PING_SECONDS = 5


@dataclass(frozen=True, slots=True)
class _Whole(Record):
    packed: bytes


def _whole(raw: Json, old: _Whole | None) -> _Whole:
    raw["metadata"].pop("managedFields", None)
    return _Whole(*identity(raw), to_json(raw))


class _Remembering(Client):
    """Answers from the copy, so that the views that the CLI uses need no request. It takes no selectors."""

    feeds: Mapping[Resource, Feed]

    def _mirror(self, resource: Resource) -> Mirror[_Whole]:
        feed = self.feeds[resource]
        if feed.error and feed.refused:
            raise ApiError(str(feed.error), feed.error.status)
        return feed.mirror

    async def get(self, resource: Resource, ref: Ref) -> Json | None:
        found = self._mirror(resource).get(ref)
        return from_json(found.packed) if found else None

    async def list(self, resource: Resource, namespace: str = "", **selectors: str) -> list[Json]:
        found = sorted(self._mirror(resource).values(), key=lambda each: each.ref)
        return [from_json(each.packed) for each in found if namespace in ("", each.ref.namespace)]


@dataclass(frozen=True)
class _AmongRelatives(Session):
    """A retry and a follow-up list all items to find these, which would take seconds and much memory."""

    relatives: tuple[Ref, ...] = field(default=())

    async def list(
        self, resource: Resource, everywhere: bool = False, selector: str = "", fields: str = ""
    ) -> list[Json]:
        if resource != ITEMS:
            return await super().list(resource, everywhere, selector, fields)
        return [raw for ref in self.relatives if (raw := await self.client.get(ITEMS, ref))]


class Live:
    """`session` reaches the API server. `remembered` is for the same views, and reads the copy."""

    def __init__(self, session: Session, remembering: _Remembering) -> None:
        self.session, self.remembered = session, replace(session, client=remembering)
        self.version = 0  # grows at each change
        client, scope = session.client, (session.namespace,) if session.confined else ()
        self._cache = cache = Cache(client, "", scope)
        self._repositories = Mirror(client, REPOSITORIES, repositories.record, scope=scope)
        self.items = LiveItems(cache.items)
        self._recent = OrderedDict[Ref, Json]()
        self._silence: tuple[datetime, ApiError] | None = None
        self._picture: LivePicture | None = None
        mirrors: list[Mirror[Any]] = [
            self.items.mirror,
            *(Twinned(each, _whole) for each in (cache.pools, cache.freezes, self._repositories)),
            *(Mirror(client, each, _whole, scope=scope) for each in (LOOPS, REQUESTS, RECLAIMS)),
            cache.workloads.jobs,
            cache.workloads.pods,
        ]
        for each in mirrors:
            each.subscribe(self._changed)
        # It is renewed every few seconds, which is no news.
        mirrors.append(Mirror(client, LEASES, _whole, fields="metadata.name=usher"))
        self._feeds = remembering.feeds = {each.resource: Feed(each, self._changed) for each in mirrors}

    def _changed(self, *_: object) -> None:
        self.version += 1

    async def run(self, listed: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            for feed in self._feeds.values():
                tasks.create_task(feed.run())
            for feed in self._feeds.values():
                await feed.tried.wait()
            self._picture = LivePicture(self._cache, self._repositories)
            for each in self._picture.run(), self._cache.workloads.confirmations.run(), self._ping():
                tasks.create_task(each)
            listed.set()

    async def _ping(self) -> None:
        """A network that has gone silent breaks no watch."""
        while True:
            await asyncio.sleep(_PING_SECONDS)
            before, asked_at = self._silence, times.now()
            try:
                await self.session.greet()
                self._silence = None
            except ApiError as error:
                self._silence = before or (asked_at, error)
            if self._silence is not before:
                self._changed()

    def refused(self, resource: Resource) -> bool:
        return self._feeds[resource].refused

    def staleness(self) -> tuple[datetime, str] | None:
        """Since when the copy may be out of date, and why."""
        # What is refused is not shown, but for the items that were listed before.
        shown = self.items.mirror if self.items.mirror.values() else None
        feeds = (each for each in self._feeds.values() if not each.refused or each.mirror is shown)
        faults = [(each.failed_at, each.error) for each in feeds if each.failed_at and each.error]
        if not (faults := faults + ([self._silence] if self._silence else [])):
            return None
        since, error = min(faults, key=lambda fault: fault[0])
        return since, explained(error, self.session.client.login)

    def session_in(self, namespace: str) -> Session:
        return replace(self.session, namespace=namespace)

    def session_about(self, ref: Ref) -> Session:
        return _AmongRelatives(self.session.client, ref.namespace, relatives=tuple(self.items.relatives(ref)))

    async def item(self, ref: Ref) -> Json:
        """All of it. While the API server is away, as it was last read."""
        raw, entry = self._recent.get(ref), self.items.mirror.get(ref)
        if not (raw and entry and (identity(raw)[2] >= entry.version or self.staleness())):
            raw = await self.session.client.get(ITEMS, self.session_in(ref.namespace).ref(ITEMS, ref.name))
        if raw is None:
            raise missing(ITEMS, ref)
        self._recent[ref] = raw
        self._recent.move_to_end(ref)
        if len(self._recent) > _RECENT:
            self._recent.popitem(last=False)
        return raw

    async def explain(self, raw: Json, now: datetime) -> Json:
        """What `usher why` tells."""
        ref, session = Ref.of(raw), replace(self.remembered, namespace=Ref.of(raw).namespace)
        trees = map(reclaim.row, await if_allowed(session.list(RECLAIMS)) or ())
        gone = Reason.REMOVED, Reason.ALREADY_GONE
        own = [each for each in trees if each["item"] == ref.name and each["reason"] not in gone]
        told = story.of(raw, self.items.successors(), own, session.flags(), now)
        told |= {"gates": [], "holders": [], "position": None, "estimatedStart": None}
        return told | (self._wait(ref, now) if told["phase"] == Phase.QUEUED else {})

    def _wait(self, ref: Ref, now: datetime) -> Json:
        for kind in resources.POOLS, resources.FREEZES, resources.JOBS, resources.PODS:
            if self.refused(kind):
                return {"advice": f"The gates cannot be shown, since you may not list {kind.plural}."}
        assert self._picture
        return why.of(self._picture.seen, [ref], now)[ref]

    async def activity(self, span: Window) -> Json:
        """What `usher loop activity` tells."""
        loops, requests = [await if_allowed(self.remembered.list(each, True)) for each in (LOOPS, REQUESTS)]
        return Graph(span, loops or (), requests or (), self.items.outlines()).dump()


@contextlib.asynccontextmanager
async def of(session: Session) -> AsyncIterator[Live]:
    """Of every namespace, or of the session's alone for a user who may not list all items."""
    confined = await if_allowed(session.client.request("GET", ITEMS.path(), query={"limit": "1"})) is None
    remembering = _Remembering(session.client.login)
    async with remembering, asyncio.TaskGroup() as tasks:
        live, listed = Live(replace(session, confined=confined), remembering), asyncio.Event()
        running = tasks.create_task(live.run(listed))
        await listed.wait()
        yield live
        running.cancel()
