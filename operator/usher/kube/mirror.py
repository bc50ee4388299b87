"""A compact copy of one kind, fed by lists, watch events and the replies to our own requests."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from usher.api.resources import Json, Ref, Resource
from usher.kube.client import Client, Conflict, NotFound

log = logging.getLogger(__name__)

_TOMBSTONE_SECONDS = 300  # far longer than any reply can be on its way


@dataclass(frozen=True, slots=True)
class Record:
    ref: Ref
    uid: str
    version: int


def identity(raw: Json) -> tuple[Ref, str, int]:
    return Ref.of(raw), raw["metadata"]["uid"], int(raw["metadata"]["resourceVersion"])


R = TypeVar("R", bound=Record)
K = TypeVar("K", bound=Hashable)
Subscriber = Callable[[R | None, R | None], None]


class Mirror(Generic[R]):
    """Its sources race with each other, so it never lets an older version replace a newer one.

    `parse` turns an object, and the record of its previous version, into a record, or into None to ignore it.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        parse: Callable[[Json, R | None], R | None],
        *,
        label: str = "",
        fields: str = "",
        scope: Sequence[str] = (),
    ) -> None:
        self.client, self.resource = client, resource
        # Each is listed and watched by itself. The empty name stands for the whole cluster.
        self.parts = tuple(scope) if scope and resource.namespaced else ("",)
        self.selectors = {"labelSelector": label, "fieldSelector": fields}
        self.listed = asyncio.Event()
        self._faults = dict.fromkeys(self.parts, "they have not been listed yet")
        self._parse, self._label = parse, label
        self._records: dict[Ref, R] = {}
        self._broken: dict[Ref, str] = {}
        self._tombstones: OrderedDict[Ref, tuple[int, float]] = OrderedDict()
        self._listed_at: dict[str, int] = {}
        self._subscribers: list[Subscriber[R]] = []
        self.on_doubt: list[Callable[[], None]] = []
        self.failure: Exception | None = None  # of a subscriber, whose view is wrong from then on

    def get(self, ref: Ref) -> R | None:
        return self._records.get(ref)

    def values(self) -> Collection[R]:
        return self._records.values()

    def covers(self, namespace: str) -> bool:
        return self.parts == ("",) or namespace in self.parts

    @property
    def doubt(self) -> str | None:
        """Why this copy may be missing something."""
        failed = self.failure and "Usher met an internal error"
        cause = failed or self.fault or next(iter(self._broken.values()), None)
        return cause and f"Cannot read the {self.resource.plural}: {cause}."

    @property
    def fault(self) -> str | None:
        return next(iter(self._faults.values()), None)

    def set_fault(self, fault: str | None, part: str = "") -> None:
        if fault != self._faults.get(part):
            self._faults.pop(part, None)
            self._faults |= {part: fault} if fault else {}
            self._doubt_changed()

    def subscribe(self, subscriber: Subscriber[R]) -> None:
        """Call `subscriber(old, new)` for each record there is, and then at each change."""
        self._subscribers.append(subscriber)
        for record in list(self.values()):
            subscriber(None, record)

    def index(self, key: Callable[[R], K | None]) -> "Index[K, R]":
        index = Index(key)
        self.subscribe(index.update)
        return index

    def apply(self, event_type: str | None, raw: Json) -> None:
        self.put(raw)  # also for a deletion, which may bring a Pod's end
        if event_type == "DELETED":
            ref, _, version = identity(raw)
            self._remove(ref, version)

    def has_seen(self, ref: Ref, version: int) -> bool:
        """That version of the object, or a later one."""
        old = self._records.get(ref)
        latest = old.version if old else self._tombstones.get(ref, (0,))[0]
        return version <= max(latest, self._listed_at.get(self._part_of(ref), 0))

    def put(self, raw: Json) -> None:
        ref, uid, version = identity(raw)
        if self.has_seen(ref, version):
            return
        old = self._records.get(ref)
        if self._label and self._label not in raw["metadata"].get("labels", {}):
            self._remove(ref, version)
            return
        if old and old.uid != uid:
            self._replace(ref, None)
            old = None
        try:
            new = self._parse(raw, old)
        except Exception:
            log.exception(
                "Cannot understand an object", extra={"kind": self.resource.kind, "object": str(ref)}
            )
            self._broken[ref] = f"{ref} is malformed"
            self._doubt_changed()
        else:
            if old and not new:
                self._remove(ref, version)
            else:
                self._replace(ref, new)

    async def resync(self) -> None:
        for part in self.parts:
            await self.relist(part)

    async def relist(self, part: str = "", since: str = "") -> str:
        """List afresh, which also finds what was deleted unseen. Returns the list's version."""
        seen, version = set[Ref](), 0
        async for page in self.client.pages(self.resource, part, since, **self.selectors):
            version = int(page["metadata"]["resourceVersion"])
            for raw in page.pop("items"):
                seen.add(Ref.of(raw))
                self.put(raw)
        for ref in (self._records.keys() | self._broken.keys()) - seen:
            if self._part_of(ref) == part:
                self._remove(ref, version)
        self._listed_at[part] = max(self._listed_at.get(part, 0), version)
        if len(self._listed_at) == len(self.parts):
            self.listed.set()
        return str(version)

    def _part_of(self, ref: Ref) -> str:
        return self.parts[0] and ref.namespace

    async def refresh(self, ref: Ref) -> Json | None:
        """Read one object from the API server, and return all of it."""
        before = self._records.get(ref)
        raw = await self.client.get(self.resource, ref)
        if raw:
            self.put(raw)
        elif before and (after := self._records.get(ref)) and after.uid == before.uid:
            self._remove(ref, after.version)
        return raw

    async def put_status(self, record: R, status: Json) -> None:
        """Write a status that was worked out from `record`. It fails if that was out of date."""
        try:
            self.put(await self.client.put_status(self.resource, record.ref, record.version, status))
        except (Conflict, NotFound):
            await self.refresh(record.ref)
            raise

    async def delete(self, record: R, *, unchanged: bool = False) -> None:
        version = {"resourceVersion": str(record.version)} if unchanged else {}
        try:
            await self.client.delete(self.resource, record.ref, uid=record.uid, **version)
        except Conflict:
            await self.refresh(record.ref)
            raise

    def _remove(self, ref: Ref, version: int) -> None:
        if (old := self._records.get(ref)) and old.version > version:
            return
        now = time.monotonic()
        self._tombstones[ref] = (max(version, self._tombstones.pop(ref, (0,))[0]), now)
        while next(iter(self._tombstones.values()))[1] < now - _TOMBSTONE_SECONDS:
            self._tombstones.popitem(last=False)
        self._replace(ref, None)

    def _replace(self, ref: Ref, new: R | None) -> None:
        if self._broken.pop(ref, None):
            self._doubt_changed()
        old = self._records.pop(ref, None)
        if new:
            self._records[ref] = new
        if old or new:
            for subscriber in self._subscribers:
                try:
                    subscriber(old, new)
                except Exception as error:  # kopf, or whoever wrote, would only log it and go on
                    self.failure = self.failure or error

    def _doubt_changed(self) -> None:
        for subscriber in self.on_doubt:
            subscriber()


class Index(Generic[K, R]):
    """Records grouped by a key. Those whose key is None are left out."""

    def __init__(self, key: Callable[[R], K | None]) -> None:
        self._key = key
        self._groups: dict[K, dict[str, R]] = {}

    def __getitem__(self, key: K) -> Collection[R]:
        group: Mapping[str, R] = self._groups.get(key, {})
        return group.values()

    def __contains__(self, key: object) -> bool:
        return key in self._groups

    def keys(self) -> Iterable[K]:
        return self._groups.keys()

    def update(self, old: R | None, new: R | None) -> None:
        if old and (key := self._key(old)) is not None:
            del self._groups[key][old.uid]
            if not self._groups[key]:
                del self._groups[key]
        if new and (key := self._key(new)) is not None:
            self._groups.setdefault(key, {})[new.uid] = new
