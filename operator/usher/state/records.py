"""What the cache keeps of Usher's own kinds. A large input or template is read only to launch it."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from sys import intern
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from usher.api import ends, hold, item_env, labels, notifications, text, times
from usher.api.freeze import FreezePhase, FreezeSpec, FreezeStatus
from usher.api.item import DEFAULT_PROFILE, FINAL, ItemSpec, ItemStatus, Phase
from usher.api.money import ZERO
from usher.api.polling import Origin
from usher.api.pool import Launch, PoolSpec, PoolStatus, Seat
from usher.api.reasons import Reason
from usher.api.repository import Deliver, RepositoryUse
from usher.api.resources import Json, Ref
from usher.api.schema import Time, explain
from usher.kube.mirror import Record, identity

T = TypeVar("T")

_RESULTS, _LIFTED = TypeAdapter(dict[str, str]), TypeAdapter(dict[str, Time])
_SMALL_SPEC = 1024  # bytes
_FREEZE_SCOPE = ("pool", "seats", "namespaces", "holdLaunches")


class Lane(NamedTuple):
    """All that decides whether a pool will run an item, so that items of one lane are judged once."""

    pool: str
    seat: str  # in lower case
    namespace: str
    profile: str | None  # None for an item with a template of its own
    spelling: str  # the seat as the item wrote it, for messages


class Limits(NamedTuple):
    retries: int
    disruption_retries: int
    start_deadline: timedelta
    deadline: timedelta
    queue_deadline: timedelta | None
    ttl: timedelta | None
    max_cost: Decimal | None


# A backlog has few distinct lanes and limits, so its items share them.
_lane = lru_cache(maxsize=4096)(Lane)
_limits = lru_cache(maxsize=256)(Limits)


@lru_cache(maxsize=512)
def _shared(value: Any) -> Any:
    return value


@dataclass(frozen=True, slots=True)
class Item(Record):
    generation: int
    created: datetime
    arrival: int  # the version first seen, which orders items created within one second
    lane: Lane
    limits: Limits
    priority: int
    skip_stagger: bool
    suspend: bool
    cancel: bool
    node_workspace: bool
    repository: RepositoryUse | None
    key: str | None
    parent: Ref | None
    awaited: tuple[str, ...]  # while it waits: the names in `after` whose success its status does not have
    locks: tuple[str, ...]
    env: tuple[item_env.Variable, ...]
    env_sources: tuple[str, ...]  # the Secrets and ConfigMaps that its own variables read
    only_delivers: bool  # its next attempt runs no agent
    loop: str | None
    loop_uid: str | None  # of the Loop that owns it
    invalid: str | None
    phase: Phase | None
    reason: str | None
    message: str | None
    attempt: int
    job_uid: str | None  # while an attempt is under way
    cost: Decimal  # as all of its attempts have reported
    charged: Decimal | None  # for the last attempt that has ended
    observed: int | None
    retry_at: datetime | None
    launched_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    logs_copied: tuple[int, ...]  # the attempts whose logs are in the bucket
    delivered_to: str | None  # its pull request, or else its branch
    pull: tuple[int, str] | None  # the number and the branch of that pull request
    origin: Origin | None  # if a poll made it
    unrecorded: str  # empty once that poll has released it
    end_noted: bool  # in an annotation
    restored: bool  # only that annotation says that it has ended
    _spec: bytes | None
    _status: bytes  # a tenth of the size of the model

    @property
    def waiting(self) -> bool:
        return self.phase in (None, Phase.QUEUED)

    @property
    def finished(self) -> bool:
        return self.phase in FINAL

    @property
    def spec(self) -> ItemSpec | None:
        """The whole spec, while the item waits and if it is small."""
        return ItemSpec.model_validate_json(self._spec) if self._spec else None

    @property
    def status(self) -> ItemStatus:
        """The whole status, while the item is unfinished."""
        return ItemStatus.model_validate_json(self._status)


def item(raw: Json, old: Item | None) -> Item:
    meta, status = raw["metadata"], raw.get("status", {})
    ref, uid, version = identity(raw)
    try:
        spec, invalid = ItemSpec.model_validate(raw["spec"]), None
    except ValidationError as error:
        # The API server has checked these fields. They are enough to show the error, and to cancel.
        plain = {name: raw["spec"][name] for name in ("seat", "pool", "cancel") if name in raw["spec"]}
        spec, invalid = ItemSpec(seat="unknown").but(**plain), explain(error)
    try:
        end = ends.noted(meta)
    except ValueError as error:
        end, invalid = None, invalid or str(error)
    restored = end is not None and status.get("phase") in (None, Phase.QUEUED)
    if end and restored:
        status = end.dump()
    phase = Phase(status["phase"]) if "phase" in status else None
    profile = None if spec.template is not None else spec.profile or DEFAULT_PROFILE
    parent_namespace, _, parent = (spec.parent or "").rpartition("/")
    waiting, resume = phase in (None, Phase.QUEUED), spec.repository and spec.repository.resume
    whole = to_json(raw["spec"]) if waiting else b""
    if inherited := inherited_results(meta):
        status = status | {"after": inherited | status.get("after", {})}
    charged = (status.get("history") or [{}])[-1].get("charged")
    return Item(
        Ref(intern(ref.namespace), ref.name),
        uid,
        version,
        generation=meta["generation"],
        created=datetime.fromisoformat(meta["creationTimestamp"]),
        arrival=old.arrival if old else version,
        lane=_lane(spec.pool, spec.seat.lower(), ref.namespace, profile, spec.seat),
        limits=_limits(
            spec.retries,
            spec.disruption_retries,
            spec.start_deadline,
            spec.deadline,
            spec.queue_deadline,
            spec.ttl_after_finished,
            spec.max_cost,
        ),
        priority=spec.priority,
        skip_stagger=spec.skip_stagger,
        suspend=spec.suspend,
        cancel=spec.cancel or "deletionTimestamp" in meta,  # someone else's finalizer may keep it
        node_workspace=bool(spec.workspace and spec.workspace.type == "Node"),
        repository=spec.repository and _shared(spec.repository),
        key=spec.key,
        parent=Ref(parent_namespace or ref.namespace, parent) if parent else None,
        awaited=tuple(each for each in spec.after if waiting and each not in status.get("after", ())),
        locks=tuple(spec.locks),
        env=_shared(item_env.variables(spec.env)),
        env_sources=_env_sources(spec),
        only_delivers=status.get("checkpoint", {}).get("finished", bool(resume and resume.deliver_only)),
        loop=meta.get("labels", {}).get(labels.LOOP),
        loop_uid=next(
            (each["uid"] for each in meta.get("ownerReferences", ()) if each["kind"] == "Loop"), None
        ),
        invalid=invalid,
        phase=phase,
        reason=intern(status["reason"]) if "reason" in status else None,
        message=intern(status["message"]) if "message" in status and phase not in FINAL else None,
        attempt=status.get("attempt", 0),
        job_uid=None if waiting or phase in FINAL else status.get("jobUID"),
        cost=Decimal(cost) if (cost := status.get("usage", {}).get("cost")) else ZERO,
        charged=Decimal(charged) if charged else None,
        observed=status.get("observedGeneration"),
        retry_at=times.parse_time(status.get("retryAt")),
        launched_at=times.parse_time(status.get("launchedAt")),
        started_at=times.parse_time(status.get("startedAt")),
        finished_at=times.parse_time(status.get("finishedAt")),
        logs_copied=tuple(int(key) for key, each in status.get("logs", {}).items() if each.get("finished")),
        delivered_to=_delivered_to(spec, status),
        pull=(pull["number"], pull["branch"]) if (pull := status.get("pullRequest")) else None,
        origin=Origin.of(meta),
        unrecorded=meta.get("annotations", {}).get(labels.UNRECORDED, ""),
        end_noted=bool(end and end.phase == phase),
        restored=restored,
        _spec=whole if len(whole) <= _SMALL_SPEC else None,
        _status=b"{}" if phase in FINAL else to_json(status),
    )


def inherited_results(meta: Json) -> dict[str, str]:
    """What the item that this one is a retry of had remembered."""
    return _annotated(meta, labels.RESULTS, _RESULTS)


def _delivered_to(spec: ItemSpec, status: Json) -> str | None:
    delivers = spec.repository and spec.repository.deliver != Deliver.NONE
    if not delivers or (status.get("phase"), status.get("reason")) != (Phase.SUCCEEDED, Reason.COMPLETED):
        return None
    if "pullRequest" in status:
        return str(status["pullRequest"]["url"])
    return f"branch {status['branch']}" if "branch" in status else None


def _env_sources(spec: ItemSpec) -> tuple[str, ...]:
    sources = [source for each in spec.env for source in (each.value_from or {}).values()]
    names = [str(each.get("name")) for each in sources if isinstance(each, dict)]
    return *names, *([spec.input_from.config_map_key_ref.name] if spec.input_from else [])


def _annotated(meta: Json, name: str, form: TypeAdapter[dict[str, T]]) -> dict[str, T]:
    """What `usher` has left in an annotation. Anyone may have edited it."""
    with suppress(KeyError, ValidationError):
        return form.validate_json(meta["annotations"][name])
    return {}


@dataclass(frozen=True, slots=True)
class Pool(Record):
    generation: int
    spec: PoolSpec
    status: PoolStatus
    invalid: str | None = None
    seats: dict[str, Seat] = field(default_factory=dict)  # by lower-case name, in the pool's order
    launches: dict[str, Launch] = field(default_factory=dict)  # by the item's UID
    digests: dict[str, str] = field(default_factory=dict)  # of the profiles, by name
    lifted: dict[str, datetime] = field(default_factory=dict)  # the holds that a person has ended
    test: str | None = None  # names the test message that a person has asked for

    @property
    def name(self) -> str:
        return self.ref.name

    @property
    def default_owner(self) -> str | None:
        return self.spec.default_owner or next((seat.name for seat in self.spec.seats), None)

    def hold_on(self, lane: Lane) -> hold.Hold | None:
        held = (each for each in self.status.holds if each.profile == lane.profile)
        return next((each for each in held if each.namespace == lane.namespace), None)

    def spelling(self, seat: str) -> str:
        return self.seats[seat.lower()].name if seat.lower() in self.seats else seat


def pool(raw: Json, old: Pool | None) -> Pool:
    generation, status = raw["metadata"]["generation"], PoolStatus.model_validate(raw.get("status", {}))
    if old and old.generation == generation:
        spec, invalid, seats, digests = old.spec, old.invalid, old.seats, old.digests
    else:
        spec, invalid = _pool_spec(raw["spec"])
        seats = {seat.name.lower(): seat for seat in spec.seats}
        digests = {each.name: hold.digest(each.template) for each in spec.profiles}
    lifted = _annotated(raw["metadata"], labels.LIFTED, _LIFTED)
    launches = {launch.item_uid: launch for launch in status.launches}
    test = raw["metadata"].get("annotations", {}).get(notifications.TEST, "")[:63] or None
    return Pool(*identity(raw), generation, spec, status, invalid, seats, launches, digests, lifted, test)


def _pool_spec(raw: Json) -> tuple[PoolSpec, str | None]:
    try:
        spec = PoolSpec.model_validate(raw)
    except ValidationError as error:
        return PoolSpec.model_construct(namespaces=[], limit=0, seats=[]), explain(error)
    seats = {seat.name.lower() for seat in spec.seats}
    named = [("releaseGate.seats", name) for name in (spec.release_gate.seats if spec.release_gate else ())]
    named += [("defaultOwner", spec.default_owner)] if spec.default_owner else []
    for where, name in named:
        if name.lower() not in seats:
            known = text.listing(seat.name for seat in spec.seats)
            return spec, f'{where} names "{text.clip(name, 63)}", but the seats are {known}'
    return spec, None


@dataclass(frozen=True, slots=True)
class Freeze(Record):
    generation: int
    spec: FreezeSpec
    status: FreezeStatus
    invalid: str | None

    @property
    def over(self) -> bool:
        return (self.status.phase, self.status.observed_generation) == (FreezePhase.ENDED, self.generation)


def freeze(raw: Json, old: Freeze | None) -> Freeze:
    try:
        spec, invalid = FreezeSpec.model_validate(raw["spec"]), None
    except ValidationError as error:
        # Its times are in doubt, so it holds until it is mended. The API server has checked its scope.
        invalid = explain(error)
        scope = {name: raw["spec"][name] for name in _FREEZE_SCOPE if name in raw["spec"]}
        spec = FreezeSpec.model_construct(
            reason=text.clip(f"it cannot be understood ({invalid})", 512), **scope
        )
    status = FreezeStatus.model_validate(raw.get("status", {}))
    return Freeze(*identity(raw), raw["metadata"]["generation"], spec, status, invalid)


class KeptWork(NamedTuple):
    """A path that a steward keeps because its git work exists nowhere else."""

    request: Ref
    since: datetime
    node: str
    path: str
    item: str | None
