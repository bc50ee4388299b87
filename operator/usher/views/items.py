"""Choosing items, cancelling and resuming them, and changing their priority."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from usher.api import text
from usher.api.item import FINAL, Phase
from usher.api.resources import ITEMS, Json, Ref
from usher.kube.client import NotFound
from usher.runs.successors import Successors, withdrawn
from usher.views.batches import Batch, T
from usher.views.patience import briefly
from usher.views.session import Problem, Session


async def chosen(session: Session, batch: Batch, names: list[str] | None, selector: str) -> list[Json]:
    """A name that cannot be read is left to the batch to report."""
    if bool(names) == bool(selector):
        raise Problem("Name the items or give --selector, but not both.")
    if names:
        return await batch.read(ITEMS, names)
    if not (found := await briefly(partial(session.list, ITEMS, selector=selector))):
        raise Problem(f'No item in namespace {session.namespace} matches "{selector}".')
    return found


async def the_one(session: Session, name: str | None, selector: str) -> Json:
    """A selector passes over the items that a retry or a follow-up has taken up."""
    found = await chosen(session, batch := Batch(session), None if name is None else [name], selector)
    batch.conclude()
    later = Successors(found)
    found = [raw for raw in found if not (later.took_up(raw) or withdrawn(raw))] or found
    if len(found) > 1:
        names = text.listing(Ref.of(raw).name for raw in found)
        raise Problem(f'This is for one item, and "{selector}" matches {names}.')
    return found[0]


def phase_of(raw: Json) -> str:
    return str(raw.get("status", {}).get("phase", Phase.QUEUED))


async def _each(
    session: Session,
    names: list[str] | None,
    selector: str,
    act: Callable[[str, Json], Awaitable[T]],
    first: Phase | None = None,
) -> AsyncIterator[T]:
    """What became of each, as it happens, so that an error halfway does not hide what was done."""
    batch = Batch(session)
    found = {Ref.of(raw).name: raw for raw in await chosen(session, batch, names, selector)}
    for early in True, False:
        wave = [name for name, raw in found.items() if (phase_of(raw) == first) == early]
        async for outcome in batch.each(wave, lambda name: act(name, found[name])):
            yield outcome
    batch.conclude()


def cancel(session: Session, names: list[str] | None, selector: str = "") -> AsyncIterator[str]:
    async def end(name: str, raw: Json) -> str:
        if phase_of(raw) in FINAL:
            return f"{name} has already ended"
        try:
            await briefly(partial(session.client.patch, ITEMS, Ref.of(raw), {"spec": {"cancel": True}}))
        except NotFound:
            raise Problem(f"{name} was deleted before it could be cancelled.") from None
        return f"{name} cancelled"

    # Those that wait go first, or they would take the slots that the others give up.
    return _each(session, names, selector, end, first=Phase.QUEUED)


def resume(session: Session, names: list[str] | None, selector: str = "") -> AsyncIterator[str]:
    async def release(name: str, raw: Json) -> str:
        if phase_of(raw) in FINAL:
            return f"{name} has already ended"
        if not raw["spec"].get("suspend"):
            return f"{name} is not suspended"
        await briefly(partial(session.client.patch, ITEMS, Ref.of(raw), {"spec": {"suspend": False}}))
        return f"{name} resumed"

    return _each(session, names, selector, release)


def set_priority(
    session: Session, names: list[str] | None, selector: str, value: int
) -> AsyncIterator[tuple[str, str | None]]:
    """What became of each, with a warning if it no longer waits."""

    async def move(name: str, raw: Json) -> tuple[str, str | None]:
        if (phase := phase_of(raw)) in FINAL:
            if names:
                raise Problem(f"{name} has already ended.")
            return f"{name} has already ended", None
        await briefly(partial(session.client.patch, ITEMS, Ref.of(raw), {"spec": {"priority": value}}))
        warning = f"It is already {phase}, so this matters only if it queues again."
        return f"{name} has priority {value}", None if phase == Phase.QUEUED else warning

    return _each(session, names, selector, move)
