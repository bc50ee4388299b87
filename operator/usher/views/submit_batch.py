"""Queueing a batch: all of it is checked first, and only what is missing is queued."""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import NamedTuple

from usher.api import labels
from usher.api.item import DEFAULT_PROFILE
from usher.api.resources import GROUP, ITEMS, Json, Resource
from usher.kube.client import ApiError, Conflict
from usher.views import batch_items, submit
from usher.views.batch_items import Draft, Flags
from usher.views.batches import Batch
from usher.views.patience import briefly
from usher.views.session import Problem, Session, if_allowed
from usher.views.tasks import Fault, Tasks

Progress = Callable[[int, int], None]

# Up to this size, the API server checks every item, and they are queued one by one, in the tasks' order.
SMALL = 100

_QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")
_ITEM_COUNT = f"count/{ITEMS.plural}.{GROUP}"
_ONLY_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json"
_LABEL_VALUE = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"


class Plan(NamedTuple):
    batch: str
    missing: list[Draft]
    existing: list[str]
    awaited: list[str]  # what a task is after, and no item is called


async def checked(session: Session, found: Tasks, flags: Flags, thorough: bool, progress: Progress) -> Plan:
    """Raises, with a line for each bad task, unless all are good."""
    if flags.batch is not None and not re.fullmatch(_LABEL_VALUE, flags.batch):
        raise Problem("--batch takes up to 63 letters and digits, with -, _ or . between them.")
    if labels.BATCH in flags.labels:
        raise Problem(f"Name the batch with --batch, and not with the label {labels.BATCH}.")
    drafts, faults = batch_items.drafts(found, flags)
    if not drafts:
        raise _refusal(faults, found)
    known = (listed := await if_allowed(_known(session))) or {}  # without, the derived names must do
    there = {meta.get("annotations", {}).get(labels.TASK): meta for meta in known.values()}
    existing = [there[each.digest] for each in drafts if each.digest in there]
    batch = flags.batch or _batch_of(existing) or batch_items.name_of(found, drafts)
    names = {each.name: there[each.digest]["name"] for each in drafts if each.digest in there}
    missing, check = [], _Check(session, batch)
    for draft in (each for each in drafts if each.digest not in there):
        try:
            if draft.name in known:
                raise Problem(f"An item {draft.name} exists, with another task. Rename this, or delete that.")
            missing.append(await check.resolved(batch_items.with_names(draft, names)))
        except Problem as problem:
            faults.append(Fault(draft.where, str(problem)))
    faults += await check.refusals(missing, thorough, progress)
    if faults := faults or over_quota(await _quotas(session), len(missing)):
        raise _refusal(faults, found)
    after = {name for each in missing for name in each.spec.get("after", ())}
    awaited = [] if listed is None else sorted(after - known.keys() - {each.name for each in missing})
    return Plan(batch, missing, list(names.values()), awaited)


async def queue(session: Session, plan: Plan) -> AsyncIterator[str]:
    """Each item's name, once it is there."""
    batch, drafts = Batch(session), {each.name: each for each in plan.missing}

    async def create(name: str) -> str:
        manifest = drafts[name].manifest(session.namespace, plan.batch)
        try:
            await briefly(partial(session.client.create, ITEMS, manifest, fieldValidation="Strict"))
        except Conflict:
            # A request whose reply was lost has made it, or the same command in another terminal.
            notes = (await session.get(ITEMS, name))["metadata"].get("annotations", {})
            if notes.get(labels.TASK) != drafts[name].digest:
                raise
        return name

    async for name in batch.each(drafts, create, 1) if len(drafts) <= SMALL else batch.each(drafts, create):
        yield name
    batch.conclude()


def samples(drafts: Sequence[Draft]) -> list[Draft]:
    """Of those that differ only in their names and inputs, the one with the longest input."""
    shortest_first = sorted(drafts, key=lambda each: len(each.spec.get("input", "")))
    shapes = {json.dumps([it.labels, it.spec | {"input": "input" in it.spec}]): it for it in shortest_first}
    return list(shapes.values())


class _Check:
    """What only the cluster can say of an item."""

    def __init__(self, session: Session, batch: str) -> None:
        self._session, self._batch = session, batch
        self._seats: dict[str, str | Problem] = {}  # by all that the answer depends on

    async def resolved(self, draft: Draft) -> Draft:
        """With its seat as the pool spells it. Raises for a wrong seat, profile, env or repository."""
        spec = draft.spec
        profile = None if "template" in spec else spec.get("profile", DEFAULT_PROFILE)
        named = [spec["pool"], spec["seat"], profile, spec.get("repository")]
        if (key := json.dumps([named, submit.variables(spec)])) not in self._seats:
            try:
                await submit.check_env(self._session, spec)
                if "repository" in spec:
                    await submit.check_repository(self._session, spec["repository"])
                self._seats[key] = await self._session.spelling(spec["pool"], spec["seat"])
                if profile:
                    await submit.check_profile(self._session, spec["pool"], profile)
            except Problem as problem:
                self._seats[key] = problem
        if isinstance(seat := self._seats[key], Problem):
            raise Problem(str(seat))
        return draft._replace(spec=spec | {"seat": seat})

    async def refusals(self, drafts: Sequence[Draft], thorough: bool, progress: Progress) -> list[Fault]:
        """A dry run costs about as much as the real one, so a large batch's samples stand for the rest."""
        if not thorough and len(drafts) > SMALL:
            found = await self._dry_run(few := samples(drafts), progress)
            if not found or len(few) == len(drafts):
                return found
        return await self._dry_run(drafts, progress)

    async def _dry_run(self, drafts: Sequence[Draft], progress: Progress) -> list[Fault]:
        batch, named = Batch(self._session), {each.name: each for each in drafts}

        async def refusal(name: str) -> Fault | None:
            manifest = named[name].manifest(self._session.namespace, self._batch)
            create = partial(self._session.client.create, ITEMS, manifest)
            try:
                await briefly(partial(create, fieldValidation="Strict", dryRun="All"))
            except Conflict:
                return None  # the real request finds out whose it is
            except ApiError as error:
                if error.passing:
                    raise
                # Without its name, so that one cause is told once.
                cause = str(error).replace(f' "{name}"', "").replace(f"{ITEMS.kind}.{GROUP}", "It")
                return Fault(named[name].where, cause)
            return None

        found = []
        async for each in batch.each(named, refusal):
            found.append(each)
            progress(len(found), len(named))
        return [*filter(None, found), *(Fault("", each) for each in batch.failures())]


async def _known(session: Session) -> dict[str, Json]:
    """The metadata of the namespace's items, by name."""
    path = ITEMS.path(session.namespace)
    listed = await briefly(partial(session.client.request, "GET", path, accept=_ONLY_METADATA, timeout=60))
    return {each["metadata"]["name"]: each["metadata"] for each in listed["items"] or ()}


def _batch_of(existing: Sequence[Json]) -> str | None:
    """New and edited tasks join the batch of the others."""
    batches = Counter(filter(None, (meta.get("labels", {}).get(labels.BATCH) for meta in existing)))
    return max(batches, key=batches.__getitem__, default=None)


async def _quotas(session: Session) -> list[Json]:
    return await if_allowed(briefly(partial(session.list, _QUOTAS))) or []


def over_quota(quotas: Sequence[Json], count: int) -> list[Fault]:
    """No dry run shows this, since each item would fit by itself."""
    found = []
    for quota in quotas:
        most, used = (quota.get("status", {}).get(each, {}).get(_ITEM_COUNT) for each in ("hard", "used"))
        if most and used and count > (room := max(0, _number(most) - _number(used))):
            name = quota["metadata"]["name"]
            found.append(Fault("", f'ResourceQuota "{name}" has room for {room} of the {count} items.'))
    return found


def _number(quantity: str) -> int:
    """The API server writes 2000 as 2k. A count with any other suffix is beyond every batch."""
    digits = quantity.removesuffix("k")
    return int(digits) * (1 if digits == quantity else 1000) if digits.isdecimal() else 10**9


def _refusal(faults: Sequence[Fault], found: Tasks) -> Problem:
    """A cause that several tasks share takes one line. If all do, it is rather a flag's, or the cluster's."""
    places: dict[str, dict[str, None]] = {}
    for where, cause in faults:
        places.setdefault(cause, {})[where] = None
    lines = []
    for cause, each in places.items():
        where = "Every task" if 1 < len(each) == len(found.good) + len(found.faults) else "; ".join(each)
        lines.append(f"{where}: {cause}" if where else cause)
    return Problem(*lines, "Nothing was queued.")
