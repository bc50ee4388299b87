"""Queueing a new item like a finished one."""

import graphlib
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple

from usher.api import labels, retry_names
from usher.api.item import FINAL, Phase
from usher.api.reasons import Reason
from usher.api.repository import RepositoryUse, Resume
from usher.api.resources import ITEMS, Json, Ref
from usher.runs import inheritance
from usher.runs.successors import Successors
from usher.views.batches import Batch
from usher.views.items import chosen, phase_of
from usher.views.patience import briefly
from usher.views.session import Problem, Session

_RETRIES = (labels.RETRY_OF,)


class Changes(NamedTuple):
    fresh: bool = False
    branch: str | None = None
    input: str | None = None  # other text starts afresh


async def items(
    session: Session, names: list[str] | None, selector: str, changes: Changes, dependents: bool = False
) -> AsyncIterator[tuple[str, Resume | None]]:
    """Each new item's name as it is queued, and the checkpoint that it starts from."""
    batch = Batch(session)
    found = await chosen(session, batch, names, selector)
    ordered = dependents or any(each["spec"].get("after") for each in found)
    everything = await briefly(partial(session.list, ITEMS)) if ordered or selector else found
    later = Successors(everything)
    if selector:
        found = [each for each in found if phase_of(each) == Phase.FAILED and not later.took_up(each)]
    if changes.input is not None and len({each["spec"].get("input") or _name(each) for each in found}) > 1:
        raise Problem("--input is for one item, or for several that have the same input.")
    if changes.branch and found and (len(found) > 1 or "repository" not in found[0]["spec"]):
        raise Problem("--branch is for one item that has a repository.")
    named = {_name(raw): raw for raw in found}
    wanted = named
    if dependents:
        # So that the command can be repeated, or follow a plain retry.
        wanted = {
            name: raw for name, raw in named.items() if changes.input or not later.took_up(raw, _RETRIES)
        }
        wanted |= _stranded(everything, set(named), later)
    created = {_name(raw): raw["metadata"]["creationTimestamp"] for raw in everything}

    def latest(name: str) -> str:
        return later.last(Ref(session.namespace, name), created.get(name, ""), _RETRIES)

    async def queue(name: str) -> tuple[str, Resume | None]:
        own = changes if name in named else Changes(fresh=changes.fresh)
        new, resume = await _queue(session, wanted[name], latest, own)
        later.add(new)
        return _name(new), resume

    # One at a time, so that the new items queue in the order of the old.
    async for queued in batch.each(_in_order(wanted), queue, 1):
        yield queued
    batch.conclude()


def _name(raw: Json) -> str:
    return Ref.of(raw).name


def _stranded(everything: list[Json], causes: set[str], later: Successors) -> dict[str, Json]:
    """The items with no retry that ended because one of these did, directly or not."""
    after: dict[str, list[Json]] = {}
    for raw in everything:
        if raw.get("status", {}).get("reason") == Reason.DEPENDENCY_FAILED:
            for name in raw["spec"].get("after", ()):
                after.setdefault(name, []).append(raw)
    found: dict[str, Json] = {}
    while causes:
        name = causes.pop()
        reached = {_name(raw): raw for raw in after.pop(name, ())}
        causes |= reached.keys()
        found |= reached
    return {name: raw for name, raw in found.items() if not later.took_up(raw, _RETRIES)}


def _in_order(wanted: dict[str, Json]) -> list[str]:
    graph = {name: wanted.keys() & raw["spec"].get("after", ()) for name, raw in wanted.items()}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        raise Problem(f"These items are after each other: {', '.join(error.args[1][1:])}.") from None


async def _queue(
    session: Session, raw: Json, latest: Callable[[str], str], changes: Changes
) -> tuple[Json, Resume | None]:
    meta, spec = raw["metadata"], raw["spec"] | {"cancel": False}
    if phase_of(raw) not in FINAL:
        raise Problem(f"{meta['name']} is still {phase_of(raw)}. Only a finished item can be retried.")
    # An item that failed while it waited for approval still needs it.
    unapproved = phase_of(raw) == Phase.FAILED and not raw["status"].get("attempt")
    spec["suspend"] = spec.get("suspend") and unapproved
    if changes.input is not None:
        spec |= {"input": changes.input, "inputFrom": None}
    notes = {labels.RETRY_OF: meta["name"]}
    if after := spec.get("after"):
        results = inheritance.results_of(raw)
        spec["after"] = list(dict.fromkeys(each if each in results else latest(each) for each in after))
        notes |= inheritance.remembering(results)
    use = _next_use(raw, changes) if "repository" in spec else None
    spec["repository"] = use.dump() if use else None
    name = retry_names.new(meta["name"], session.mark(meta["name"]))
    new = await session.create(ITEMS, name, spec, labels=inheritance.labels_of(raw), annotations=notes)
    return new, use.resume if use else None


def _next_use(raw: Json, changes: Changes) -> RepositoryUse:
    use = RepositoryUse.model_validate(raw["spec"]["repository"])
    if changes.fresh or changes.input is not None:
        return use.but(branch=changes.branch or use.branch, resume=None)
    return use.but(branch=changes.branch or inheritance.branch_of(raw), resume=inheritance.resume_of(raw))
