"""What is kept of a ReclaimRequest, and of a Pod on the steward's node."""

import os
from dataclasses import dataclass
from datetime import datetime
from sys import intern

from pydantic import TypeAdapter

from usher.api import labels
from usher.api.conditions import Condition
from usher.api.reasons import Reason
from usher.api.reclaim import ReclaimPhase, ReclaimSpec, ReclaimStatus
from usher.api.repository import SavedWork
from usher.api.resources import Json
from usher.kube.mirror import Record, identity
from usher.state.records import KeptWork
from usher.steward.findings import Target

_CONDITIONS = TypeAdapter(list[Condition])


@dataclass(frozen=True, slots=True)
class Request(Record):
    generation: int
    created: datetime
    arrival: int
    node: str
    target: Target
    owner: str | None
    item: str | None
    discard_unsaved: bool
    salvage: bool
    keep_until: datetime | None
    saved: SavedWork | None
    shown: tuple[object, ...]  # the status, to tell whether it needs a write
    phase: str | None
    reason: str | None
    bytes: int | None
    unsaved_since: datetime | None
    finished_at: datetime | None
    up_to_date: bool  # its status has conditions, and they are about this spec
    _conditions: str  # as JSON, which is much smaller than the models

    @property
    def conditions(self) -> list[Condition]:
        return _CONDITIONS.validate_json(self._conditions)

    @property
    def finished(self) -> bool:
        return self.phase == ReclaimPhase.RECLAIMED

    @property
    def kept_work(self) -> KeptWork | None:
        if self.reason != Reason.UNSAVED_WORK or self.unsaved_since is None:
            return None
        since = max(self.unsaved_since, self.keep_until or self.unsaved_since)  # it was Retained until then
        return KeptWork(self.ref, since, self.node, self.target.path, self.item)

    @property
    def recency(self) -> tuple[datetime, int]:
        return self.created, self.arrival

    @property
    def place(self) -> tuple[str, str]:
        return self.ref.namespace, os.path.normpath(self.target.path)


def shown(status: ReclaimStatus) -> tuple[object, ...]:
    return (
        status.observed_generation,
        status.reason and intern(status.reason),
        hash((status.message, *(status.holds or ()))),
        status.bytes,
        status.unsaved_since,
        len(status.conditions),
    )


def request(raw: Json, old: Request | None) -> Request:
    meta, spec = raw["metadata"], ReclaimSpec.model_validate(raw["spec"])
    status = ReclaimStatus.model_validate(raw.get("status", {}))
    ref, uid, version = identity(raw)
    return Request(
        ref,
        uid,
        version,
        generation=meta["generation"],
        created=datetime.fromisoformat(meta["creationTimestamp"]),
        arrival=old.arrival if old else version,
        node=intern(spec.node),
        target=Target(intern(ref.namespace), spec.path, intern(spec.kind)),
        owner=spec.owner,
        item=meta.get("labels", {}).get(labels.ITEM),
        discard_unsaved=spec.discard_unsaved,
        salvage=spec.salvage,
        keep_until=spec.keep_until,
        saved=spec.saved,
        shown=shown(status),
        phase=status.phase,
        reason=status.reason and intern(status.reason),
        bytes=status.bytes,
        unsaved_since=status.unsaved_since,
        finished_at=status.finished_at,
        up_to_date=bool(status.conditions) and status.observed_generation == meta["generation"],
        _conditions=_CONDITIONS.dump_json(status.conditions).decode(),
    )


@dataclass(frozen=True, slots=True)
class Pod(Record):
    """A pending or running Pod."""

    pending: bool
    host_paths: frozenset[str]


def is_live(pod: Json) -> bool:
    return pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")


def pod(raw: Json, old: Pod | None) -> Pod | None:
    if not is_live(raw):
        return None
    spec, pending = raw["spec"], raw.get("status", {}).get("phase") == "Pending"
    volumes = {
        each["name"]: each["hostPath"]["path"] for each in spec.get("volumes", ()) if "hostPath" in each
    }
    containers = (*spec["containers"], *spec.get("initContainers", ()), *spec.get("ephemeralContainers", ()))
    mounts = (each for container in containers for each in container.get("volumeMounts", ()))
    paths = (os.path.join(volumes[it["name"]], _sub_path(it)) for it in mounts if it["name"] in volumes)
    return Pod(*identity(raw), pending, frozenset(map(os.path.normpath, paths)))


def _sub_path(mount: Json) -> str:
    """Of an expression, the directories before its first variable."""
    literal, variable, _ = str(mount.get("subPathExpr") or mount.get("subPath", "")).partition("$(")
    return os.path.dirname(literal) if variable else literal
