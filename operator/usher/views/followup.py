"""Giving an agent one more instruction."""

import base64
from collections.abc import AsyncIterator
from functools import partial

from usher.api import retry_names
from usher.api.item import FINAL
from usher.api.repository import Deliver, RepositorySpec
from usher.api.resources import CONFIG_MAPS, ITEMS, REPOSITORIES, Json, Ref
from usher.runs import followups, inheritance
from usher.runs.successors import Successors, withdrawn
from usher.views.batches import Batch
from usher.views.items import chosen, phase_of
from usher.views.patience import briefly
from usher.views.session import Problem, Session


async def items(
    session: Session, names: list[str] | None, selector: str, text: str
) -> AsyncIterator[tuple[str, str]]:
    """Each new item's name as it is queued, and a sentence on where it starts."""
    batch = Batch(session)
    found = await chosen(session, batch, names, selector)
    everything = await briefly(partial(session.list, ITEMS)) if found else []
    # A repeated request must not follow up what it made the first time.
    own = retry_names.followup("", session.mark())
    everything = [raw for raw in everything if not Ref.of(raw).name.endswith(own)]
    known = {Ref.of(raw).name: raw for raw in (*found, *everything)}
    # The work has moved on to the latest retry or follow-up, which may have delivered the checkpoint.
    later = Successors(everything)
    if selector and not (found := [raw for raw in found if not withdrawn(raw)]):
        raise Problem(f'All that "{selector}" matches was cancelled before it ran.')
    latest = dict.fromkeys(later.last(Ref.of(raw), raw["metadata"]["creationTimestamp"]) for raw in found)

    async def queue(name: str) -> tuple[str, str]:
        created = await session.client.create(ITEMS, await _manifest(session, known[name], text))
        return Ref.of(created).name, _start(known[name], created["spec"])

    async for queued in batch.each(latest, queue, 1):
        yield queued
    batch.conclude()


async def _manifest(session: Session, earlier: Json, text: str) -> Json:
    spec, source, earlier_input = earlier["spec"], None, None
    if "repository" in spec and not inheritance.branch_of(earlier):
        found = await session.get(REPOSITORIES, spec["repository"]["name"])
        source = RepositorySpec.model_validate(found["spec"])
    if "inputFrom" in spec:
        earlier_input = await _stored(session, **spec["inputFrom"]["configMapKeyRef"])
    name = retry_names.followup(Ref.of(earlier).name, session.mark())
    try:
        return followups.manifest(earlier, text, name, source=source, earlier_input=earlier_input)
    except ValueError as error:
        raise Problem(f"The text is too long: {error}.") from None


async def _stored(session: Session, name: str, key: str) -> str:
    found = await session.get(CONFIG_MAPS, name)
    if key in found.get("data", {}):
        return str(found["data"][key])
    if key in found.get("binaryData", {}):
        return base64.b64decode(found["binaryData"][key]).decode(errors="replace")
    raise Problem(f'ConfigMap "{name}" has no key "{key}", which held the earlier input.')


def _start(earlier: Json, spec: Json) -> str:
    name, use = Ref.of(earlier).name, spec.get("repository", {})
    if phase_of(earlier) not in FINAL:
        how = f"It waits for {name} to {'end, and then goes on from its work' if use else 'succeed'}."
    elif commit := use.get("resume", {}).get("commit"):
        how = f"It goes on from {name}, at checkpoint {commit[:10]}."
    elif use and use["deliver"] != Deliver.NONE:
        how = f"It goes on from {name}, on branch {use['branch']}."
    else:
        how = f"It goes on from {name}."
    return f"{how} It is suspended, as that one was." if spec["suspend"] else how
