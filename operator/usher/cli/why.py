"""`usher why`."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer

from usher.api import text, times
from usher.api.reasons import Reason
from usher.api.resources import ITEMS, Json, Ref
from usher.cli import output, picture
from usher.cli.picture import Picture
from usher.cli.session import Format, Output, Session, command, group
from usher.kube.client import ApiError
from usher.kube.records import Item
from usher.queue import eligibility, gates, order
from usher.queue.gates import Turn

app = group()


@command(app)
async def why(
    session: Session, name: Annotated[str, typer.Argument(help="The item.")], chosen: Output = Format.TABLE
) -> None:
    """Explain an item's wait: every gate with its numbers, who holds the slots, and what would free one."""
    raw = await session.get(ITEMS, name)
    status, now = raw.get("status", {}), times.now()
    answer: Json = Ref.of(raw)._asdict() | {key: status.get(key) for key in ("phase", "reason", "message")}
    answer |= {
        "controller": None,
        "position": None,
        "estimatedStart": None,
        "gates": [],
        "holders": [],
        "advice": None,
    }
    with contextlib.suppress(ApiError):
        answer["controller"] = await picture.controller_trouble(session, now)
    if status.get("phase", "Queued") == "Queued":
        seen = await picture.take(session)
        if item := seen.cache.items.get(Ref.of(raw)):
            answer |= _diagnosis(seen, item, now)
    output.emit(chosen, answer, lambda: _tell(answer, now))


def _diagnosis(seen: Picture, item: Item, now: datetime) -> Json:
    if (pool := seen.cache.pool(item.lane.pool)) is None:
        return {
            "advice": eligibility.pool_not_found(
                item.lane.pool, (each.name for each in seen.cache.pools.values())
            ).message
        }
    view = seen.snapshot(pool)
    if wait := eligibility.of_item(item, now) or eligibility.of_lane(item.lane, pool, view.children):
        return {"advice": wait.message}
    turn = Turn.first(view, now)
    rows = [
        {"gate": reason, "open": not (wait := gate(turn, item)), "detail": wait.message if wait else figures}
        for gate, (reason, figures) in zip(gates.GATES, _figures(turn, item), strict=True)
    ]
    if item.reason == Reason.COUNT_UNKNOWN:  # only the controller knows what it cannot read
        rows[0] |= {"open": False, "detail": item.message}
    ahead = sum(
        each.lane.seat == item.lane.seat
        and order.rank(each) < order.rank(item)
        and not seen.lineup.own_wait(each, now)
        for each in seen.waiting(pool.name)
    )
    turn_row = {"gate": "Turn", "open": not ahead, "detail": f"{ahead} ahead of it in its seat."}
    shut = [row["gate"] for row in (*rows, turn_row) if not row["open"]]
    runs = view.census.against(pool, item.lane.seat) if Reason.SEAT_CAP in shut else view.census.runs
    holders = [
        {"name": str(run.holder), "seat": run.seat and pool.spelling(run.seat), "universe": run.universe}
        | {
            "since": times.format_time(held.launched_at) if held and held.launched_at else None,
            "health": held.status.health if held else None,
        }
        for run in (runs if {Reason.SEAT_CAP, Reason.POOL_LIMIT, Reason.FINISH_GATE} & set(shut) else ())
        for held in [seen.cache.items.get(run.holder) if run.ours else None]
    ]
    places = (
        (place, start)
        for place, (each, start) in enumerate(seen.forecast(pool, picture.LOOK_AHEAD), 1)
        if each.ref == item.ref
    )
    position, start = next(places, (None, None))
    advice = _ADVICE[shut[0]].format(pool=pool.name, item=item.ref.name) if shut else _UNHINDERED
    if item.reason in picture.DISCOVERED:
        advice = "It starts by itself once the cause in its message is mended."
    found = {"gates": [turn_row, *rows], "holders": holders, "position": position}
    return found | {
        "estimatedStart": start and times.format_time(start),
        "advice": f"{advice} {picture.PARTIAL * seen.partial}".strip(),
    }


_UNHINDERED = "No gate holds it, so it should start within seconds. If it does not, run `usher doctor`."
_EDIT = "kubectl edit seatpool {pool}"
_FREED = "A slot comes free when a holder ends (usher cancel NAME), or with a higher"
_ADVICE: dict[object, str] = {
    "Turn": "To move it forward: usher priority {item} NUMBER",
    Reason.COUNT_UNKNOWN: "Mend the controller's rights or its connection, as the message says.",
    Reason.FROZEN: "To end the freeze early: usher thaw NAME",
    Reason.UNIVERSE_UNREADABLE: f"Mend the cluster or its Secret, or take it out of the pool: {_EDIT}",
    Reason.SEAT_CAP: f"{_FREED} cap: {_EDIT}",
    Reason.POOL_LIMIT: f"{_FREED} limit: {_EDIT}",
    Reason.FINISH_GATE: f"Merge or close pull requests, or set finishGate.mode to Shadow: {_EDIT}",
    Reason.STAGGER: "It only waits for the clock. spec.skipStagger passes this gate.",
    Reason.BURST_LIMIT: "It only waits for the clock.",
}


def _figures(turn: Turn, item: Item) -> Iterator[tuple[Reason, str]]:
    """What each gate, in order, sees while it is open."""
    pool, seat, clusters, gate = turn.pool, item.lane.seat, turn.snapshot.clusters, turn.snapshot.finish_gate
    pacing, launches = pool.spec.launch, turn.launch_times
    yield Reason.COUNT_UNKNOWN, "The controller reports no doubt."
    yield Reason.FROZEN, "No freeze holds it."
    yield (
        Reason.UNIVERSE_UNREADABLE,
        text.listing(f"{each.name} is {each.state}" for each in clusters)
        if clusters
        else "No child cluster.",
    )
    yield (
        Reason.SEAT_CAP,
        f"{len(turn.census.against(pool, seat))} of {gates.cap(pool, seat)} runs in {pool.spelling(seat)}.",
    )
    yield Reason.POOL_LIMIT, f"{len(turn.census.runs) + turn.snapshot.penalty} of {pool.spec.limit} slots."
    yield Reason.FINISH_GATE, f"{pool.spec.finish_gate.mode}. {gate.message if gate else ''}".strip()
    last = f"the last was {output.relative(launches[-1], turn.now)}" if launches else "none yet"
    yield (
        Reason.STAGGER,
        "Skipped."
        if item.skip_stagger
        else f"{times.format_duration(pacing.stagger)} between launches; {last}.",
    )
    if burst := pacing.burst:
        used = sum(turn.now - each < burst.window for each in launches)
        yield (
            Reason.BURST_LIMIT,
            f"{used} of {burst.max} launches within {times.format_duration(burst.window)}.",
        )
    else:
        yield Reason.BURST_LIMIT, "No limit."


def _tell(answer: Json, now: datetime) -> None:
    if answer["controller"]:
        output.say(f"{answer['controller']} Nothing launches, and the status below may be out of date.\n")
    if answer["phase"]:
        output.say(f"{answer['name']} is {answer['phase']}: {answer['reason']}. {answer['message']}")
    else:
        output.say(f"{answer['name']} has not been seen by the controller yet.")
    if answer["gates"]:
        output.say()
        output.table(
            ("gate", "state", "detail"),
            ((row["gate"], "open" if row["open"] else "SHUT", row["detail"]) for row in answer["gates"]),
        )
    if answer["holders"]:
        output.say()
        rows = (
            (row["name"], row["seat"], row["universe"], output.relative(row["since"], now), row["health"])
            for row in answer["holders"]
        )
        output.table(("holder", "seat", "universe", "launched", "health"), rows)
    if answer["position"]:
        starts = output.estimate(answer["estimatedStart"], now)
        output.say(f"\nPosition {answer['position']} in the pool. Estimated start: {starts}.")
    if answer["advice"] and answer["advice"] != answer["message"] and not answer["controller"]:
        output.say(answer["advice"])
