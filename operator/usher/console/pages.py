"""What each page is drawn from. A function's name is also its template's."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import chain
from operator import itemgetter

from usher.activity import window
from usher.api.item import Phase
from usher.api.reasons import Reason
from usher.api.request import RequestPhase
from usher.api.resources import LOOPS, POOLS, Json, Ref
from usher.console import charts
from usher.console.site import Visit
from usher.state import records
from usher.views import loops as loop_views
from usher.views import reclaim, requests, seats, spend
from usher.views.listing import Filter
from usher.views.live_items import selected
from usher.views.session import Problem, Session, if_allowed

PAGE = 100
_NIGHT = timedelta(hours=12)
_CHOSEN = "repository", "seat", "profile", "namespace"
_MOST_INPUT = 20_000  # characters on an item's page


async def now(visit: Visit) -> Json:
    session, pools = visit.live.remembered, []
    for raw in await if_allowed(session.list(POOLS)) or ():
        name = Ref.of(raw).name
        if view := await if_allowed(seats.of(session, name)):
            days = await spend.by_day(session, name)
            view["invalid"] = _invalid(raw)
            pools.append(view | {"spend": days, "chart": charts.days(days)})
    night = selected(visit.rows, Filter(since=visit.now - _NIGHT))
    return {"pools": pools, "night": night.totals, "groups": night.groups}


def _invalid(pool: Json) -> Json | None:
    """As `usher seats` finds it, or else as the controller has."""
    if why := records.pool(pool, None).invalid:
        return {"reason": Reason.POOL_INVALID, "message": f"{why}."}
    conditions = pool.get("status", {}).get("conditions", ())
    return next((each for each in conditions if (each["type"], each["status"]) == ("Ready", "False")), None)


async def work(visit: Visit) -> Json:
    query, rows = visit.request.query, visit.rows
    since = _span(query["since"], visit.now).since if query.get("since") else None
    if namespace := query.get("namespace"):
        rows = [row for row in rows if row["namespace"] == namespace]
    wanted = Filter(
        since=since,
        phases=[query["phase"]] if query.get("phase") else (),
        repositories=[query["repository"]] if query.get("repository") else (),
        seat=query.get("seat") or None,
        profile=query.get("profile") or None,
    )
    found, group = selected(rows, wanted, query.get("q", "")), query.get("group", "")
    if group and group not in found.groups:
        raise Problem(f'There is no group "{group}".')
    night = found if since else selected([*chain(*found.groups.values())], Filter(since=visit.now - _NIGHT))
    choices = {key: sorted(set(map(itemgetter(key), visit.rows)) - {None}) for key in _CHOSEN}
    return {
        "groups": found.groups,
        "group": group,
        "paged": _paged(visit, found.groups[group]) if group else None,
        "older": found.older_failures,
        "summary": night.totals,
        "choices": choices | {"phase": list(Phase)},
    }


async def item(visit: Visit) -> Json:
    found = visit.request.match_info
    raw = await visit.live.item(Ref(found["namespace"], found["name"]))
    story = await visit.live.explain(raw, visit.now)
    return {
        "story": story,
        "spec": raw["spec"],
        "most_input": _MOST_INPUT,
        "timeline": charts.timeline(story, visit.now),
        "attempt": min(_number(visit, "attempt") or story["attempt"], story["attempt"]),
    }


async def loops(visit: Visit) -> Json:
    session, unwell = visit.live.remembered, {_ref(each) for each in visit.attention["loops"]}
    overview = await loop_views.overview(session, True)
    paged = _paged(visit, sorted(overview["items"], key=lambda row: _ref(row) not in unwell))
    paged["rows"] = [
        await _loop(Session(session.client, row["namespace"]), row["name"]) for row in paged["rows"]
    ]
    graph = await visit.live.activity(_span(visit.request.query.get("since") or "24h", visit.now))
    return {"counts": overview["counts"], "paged": paged, "graph": charts.activity(graph)}


async def _loop(session: Session, name: str) -> Json:
    spec = (await session.get(LOOPS, name))["spec"]
    return await loop_views.status(session, name) | {"runs": "item" in spec, "suspend": spec.get("suspend")}


async def inbox(visit: Visit) -> Json:
    rows = await requests.listing(visit.live.remembered, None, closed=True, everywhere=True)
    closed = [each for each in reversed(rows) if each["phase"] != RequestPhase.OPEN]
    shown = closed if visit.request.query.get("closed") else visit.attention["inbox"]
    return {"paged": _paged(visit, shown), "closed": len(closed)}


async def disks(visit: Visit) -> Json:
    rows, nodes = await reclaim.unfinished(visit.live.remembered, True), defaultdict[str, int](int)
    for each in rows:
        nodes[each["node"]] += each["bytes"] or 0
    unsaved = {_ref(each) for each in visit.attention["disks"]}
    rows = [each | {"unsaved": _ref(each) in unsaved} for each in rows]
    rows.sort(key=lambda each: not each["unsaved"])
    return {"paged": _paged(visit, rows), "nodes": sorted(nodes.items(), key=lambda each: -each[1])}


async def nowhere(visit: Visit) -> Json:
    raise Problem("The console has no such page.")


def _ref(row: Json) -> Ref:
    return Ref(row["namespace"], row["name"])


def _span(since: str, moment: datetime) -> window.Window:
    try:
        return window.parse(since, None, moment)
    except ValueError as error:
        raise Problem(str(error)) from None


def _number(visit: Visit, name: str) -> int:
    given = visit.request.query.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 10 else 0


def _paged(visit: Visit, rows: list[Json]) -> Json:
    """A page past the end is the last, since a list may shrink while it is shown."""
    last = max(1, -(-len(rows) // PAGE))
    number = min(_number(visit, "page") or 1, last)
    start = (number - 1) * PAGE
    return {
        "rows": rows[start : start + PAGE],
        "number": number,
        "last": last,
        "start": start,
        "total": len(rows),
    }
