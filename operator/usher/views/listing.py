"""Items in any phase, with what needs a person first, and their totals."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from usher.api import text, times
from usher.api.item import FINAL, Phase
from usher.api.money import ZERO, format_amount
from usher.api.resources import POOLS, REPOSITORIES, Json
from usher.runs.successors import Successors
from usher.views import leader, leftovers, outcomes, scans
from usher.views.session import Problem, Session, if_allowed


class Group(StrEnum):
    """In the order shown. The waiting come last, so that a backlog does not push the results out."""

    NEEDS_A_PERSON = "NeedsAPerson"
    RUNNING = "Running"
    FINISHED = "Finished"
    WAITING = "Waiting"


_ORDER = {group: place for place, group in enumerate(Group)}


@dataclass(frozen=True)
class Filter:
    since: datetime | None = None
    phases: Collection[str] = ()
    repositories: Collection[str] = ()
    pool: str | None = None
    seat: str | None = None
    profile: str | None = None
    card: str | None = None
    needs_person: bool = False

    def takes(self, row: Json) -> bool:
        """But for `since`, since an older failure is still counted."""
        return (
            (not self.phases or row["phase"] in self.phases)
            and (not self.repositories or row["repository"] in self.repositories)
            and self.pool in (None, row["pool"])
            and (self.seat is None or self.seat.lower() == row["seat"].lower())
            and self.profile in (None, row["profile"])
            and self.card in (None, row["card"])
            and (row["needsPerson"] or not self.needs_person)
        )


async def of(
    session: Session, wanted: Filter, limit: int | None, everywhere: bool = False, selector: str = ""
) -> Json:
    """`openRequests` and `unsavedTrees` are None for a user who may not list them."""
    now = times.now()
    view = arranged(await rows(session, now, everywhere, selector, wanted.since), wanted, limit)
    if not view["items"]:
        await _check_names(session, wanted, everywhere)
    requests, trees, trouble = await asyncio.gather(
        if_allowed(leftovers.open_requests(session, everywhere)),
        if_allowed(leftovers.unsaved_trees(session, everywhere)),
        leader.outage(session, now),
    )
    return view | {"openRequests": requests, "unsavedTrees": trees, "trouble": trouble}


async def rows(
    session: Session, now: datetime, everywhere: bool, selector: str = "", since: datetime | None = None
) -> list[Json]:
    """Of those that ended before `since`, only the failures."""
    found, later = [], Successors()
    async for raw in scans.items(session, everywhere, selector):
        later.add(raw)
        row = outcomes.row(raw, now)
        if row["phase"] == Phase.FAILED or not outcomes.ended_before(row, since):
            found.append(row)
    if selector and found:  # a successor may have other labels
        later = await scans.successors(session, everywhere)
    return [outcomes.judged(row, later) for row in found]


def arranged(rows: Iterable[Json], wanted: Filter, limit: int | None) -> Json:
    """The totals cover what the limit leaves out. Pure."""
    taken, older = [], 0
    for row in filter(wanted.takes, rows):
        if outcomes.ended_before(row, wanted.since):
            older += row["needsPerson"]
        else:
            taken.append(row | {"group": group_of(row)})
    taken.sort(key=outcomes.last_change, reverse=True)
    taken.sort(key=lambda row: _ORDER[row["group"]])
    shown = taken[:limit]
    return {
        "since": wanted.since and times.format_time(wanted.since),
        "items": shown,
        "omitted": len(taken) - len(shown),
        "olderFailures": older,
        "totals": totals(taken),
    }


def group_of(row: Json) -> Group:
    if row["needsPerson"]:
        return Group.NEEDS_A_PERSON
    if row["phase"] in FINAL:
        return Group.FINISHED
    return Group.WAITING if row["phase"] == Phase.QUEUED else Group.RUNNING


def totals(rows: list[Json]) -> Json:
    phases, costs = Counter(row["phase"] for row in rows), [Decimal(it["cost"]) for it in rows if it["cost"]]
    return {
        "items": len(rows),
        "phases": {phase.value: phases[phase] for phase in Phase},
        "needsPerson": sum(row["needsPerson"] for row in rows),
        "pullRequests": len({row["pullRequest"] for row in rows} - {None}),  # a follow-up shares one
        "seconds": sum(row["seconds"] or 0 for row in rows),
        "cost": format_amount(sum(costs, ZERO)) if costs else None,
    }


async def _check_names(session: Session, wanted: Filter, everywhere: bool) -> None:
    """A misspelt name must not look like a quiet night. Items outlive these, so they are asked about last."""
    if wanted.pool is not None:
        pools = list(filter(None, [await session.get_if_allowed(POOLS, wanted.pool)]))
    else:
        pools = await if_allowed(session.list(POOLS)) or []
    if pools:
        check_in_pools(wanted, pools)
    for name in () if everywhere else wanted.repositories:
        await session.get_if_allowed(REPOSITORIES, name)


def check_in_pools(wanted: Filter, pools: list[Json]) -> None:
    lacks = f'Pool "{wanted.pool}" has no' if wanted.pool else "No pool has the"
    for kind, name, fold in ("seat", wanted.seat, str.lower), ("profile", wanted.profile, str):
        names = sorted({each["name"] for pool in pools for each in pool["spec"].get(f"{kind}s", ())})
        if name is not None and fold(name) not in map(fold, names):
            raise Problem(f'{lacks} {kind} "{name}". The {kind}s are {text.listing(names, most=50)}.')
