"""How Loops are doing, and running, suspending and pinging them."""

import secrets
from collections import Counter
from collections.abc import Iterator

from usher.activity import window
from usher.activity.graph import Graph
from usher.api import repairs, times
from usher.api.loop import LoopState, LoopStatus, Result
from usher.api.resources import CRON_JOBS, ITEMS, LOOPS, REQUESTS, Json, Ref
from usher.loops import firing
from usher.views.session import Problem, Session

_MOST_PINGS = 20
_SHOWN = (
    "state",
    "reason",
    "message",
    "owner",
    "ownerSource",
    "schedule",
    "lastRun",
    "lastSuccess",
    "nextFire",
)


def _row(raw: Json, kind: str, status: Json) -> Json:
    return Ref.of(raw)._asdict() | {"kind": kind} | {key: status.get(key) for key in _SHOWN}


def _status(raw: Json) -> Json:
    return repairs.sift(LoopStatus, raw.get("status", {})).raw


def _summary(raw: Json) -> Json:
    return _row(raw, "Loop", {"state": "Unknown"} | _status(raw))


def _unwatched(cron_jobs: list[Json], loops: list[Json]) -> Iterator[Json]:
    watched = {Ref(Ref.of(each).namespace, each["spec"].get("cronJobRef", {}).get("name")) for each in loops}
    for raw in cron_jobs:
        if Ref.of(raw) not in watched:
            schedule, last = raw["spec"]["schedule"], raw.get("status", {}).get("lastScheduleTime")
            yield _row(raw, "CronJob", {"state": "Unwatched", "schedule": schedule, "lastRun": last})


async def listing(session: Session, everywhere: bool, selector: str, unwatched: bool = False) -> list[Json]:
    rows = list(map(_summary, await session.list(LOOPS, everywhere, selector)))
    if unwatched:
        cron_jobs = await session.list(CRON_JOBS, everywhere, selector)
        rows += _unwatched(cron_jobs, await session.list(LOOPS, everywhere))
    return rows


async def overview(session: Session, everywhere: bool = False, selector: str = "") -> Json:
    rows = await listing(session, everywhere, selector)
    found = Counter(row["state"] for row in rows)
    return {"counts": {state.value: found[state] for state in LoopState}, "items": rows}


async def status(session: Session, name: str) -> Json:
    raw = await session.get(LOOPS, name)
    empty: Json = {"lastFire": None, "missedFires": 0, "recent": [], "neighbors": [], "reports": {}}
    found = _status(raw)
    return _summary(raw) | {key: found.get(key, default) for key, default in empty.items()}


async def activity(session: Session, since: str, until: str | None = None, everywhere: bool = False) -> Json:
    try:
        span = window.parse(since, until, times.now())
    except ValueError as error:
        raise Problem(str(error)) from None
    loops, requests, items = [await session.list(each, everywhere) for each in (LOOPS, REQUESTS, ITEMS)]
    return Graph(span, loops, requests, items).dump()


async def run(session: Session, name: str) -> str:
    raw = await session.get(LOOPS, name)
    if "item" not in raw["spec"]:
        raise Problem(f'Loop "{name}" has no item to queue: it judges work that starts elsewhere.')
    item = f"{name}-run-{session.mark()[:6]}"
    manifest = firing.manifest(Ref.of(raw), raw["metadata"]["uid"], item, raw["spec"]["item"])
    return Ref.of(await session.client.create(ITEMS, manifest)).name


async def suspend(session: Session, name: str, suspended: bool, dry_run: bool = False) -> bool:
    """False if the Loop is that way already."""
    raw = await session.get(LOOPS, name)
    if raw["spec"].get("suspend", False) == suspended:
        return False
    if not dry_run:
        await session.client.patch(LOOPS, Ref.of(raw), {"spec": {"suspend": suspended}})
    return True


async def ping_start(session: Session, name: str) -> None:
    await _append(session, name, "startPings", times.now().isoformat())


async def ping(session: Session, name: str, failed: bool = False) -> None:
    result = Result(
        name=f"ping-{secrets.token_hex(4)}", time=times.now(), succeeded=not failed, reason="Ping"
    )
    await _append(session, name, "pings", result.dump())


async def _append(session: Session, name: str, field: str, entry: Json | str) -> None:
    def added(raw: Json) -> Json:
        return {field: [*raw.get("status", {}).get(field, []), entry][-_MOST_PINGS:]}

    await session.patch_status(LOOPS, name, added)
