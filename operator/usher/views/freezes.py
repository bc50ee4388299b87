"""Holding a pool's launches, and letting them go again."""

from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from functools import partial

from usher.api import times
from usher.api.resources import FREEZES, POOLS, Json, Ref
from usher.views.batches import Batch
from usher.views.patience import briefly
from usher.views.session import Problem, Session


async def freeze(session: Session, spec: Json, name: str | None, span: str | None, until: str | None) -> Json:
    """It ends after `span`, at `until`, or when it is thawed."""
    if span and until:
        raise Problem("Give --for or --until, not both.")
    end = times.now() + times.parse_duration(span) if span else _future(until) if until else None
    await session.get(POOLS, spec["pool"])
    seats = [await session.spelling(spec["pool"], each) for each in spec.get("seats", ())]
    spec = spec | {"seats": seats, "until": end and times.format_time(end)}
    return await session.create(FREEZES, name or f"freeze-{session.mark()[:6]}", spec)


def _future(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise Problem(f'--until needs a time with its zone, such as 2027-01-08T18:00Z, not "{text}".')
    if moment <= times.now():
        raise Problem(f"{text} has already passed.")
    if moment > datetime.max.replace(tzinfo=UTC):
        raise Problem(
            f"{text} is past the year 9999 in UTC. Without --until, a freeze lasts until it is thawed."
        )
    return moment


async def thaw(session: Session, names: Sequence[str]) -> AsyncIterator[str]:
    """Each name as its freeze ends."""

    async def end(name: str) -> str:
        await briefly(partial(session.client.delete, FREEZES, Ref("", name)))
        return name

    batch = Batch(session)
    async for name in batch.each([Ref.of(raw).name for raw in await batch.read(FREEZES, names)], end):
        yield name
    batch.conclude()
