"""The geometry of the pictures, in percent of their room. The templates draw it as SVG. Pure."""

from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal

from usher.activity.layout import WIDTH, Layout
from usher.api.money import ZERO
from usher.api.resources import Json
from usher.api.spend import DAYS

MOST_NODES = 40


def days(spend: Json) -> Json:
    """A bar for each day of the tally, oldest first, and the height of the pool's daily budget."""
    today, seats = date.fromisoformat(spend["today"]), defaultdict[str, list[Json]](list)
    for each in spend["days"]:
        seats[each["day"]].append(each)
    dates = [today - timedelta(days=age) for age in reversed(range(DAYS))]
    totals = [sum((Decimal(each["spent"]) for each in seats[day.isoformat()]), ZERO) for day in dates]
    budget = next((Decimal(each["perDay"]) for each in spend["budgets"] if not each["seat"]), ZERO)
    top = max(*totals, budget) or 1
    bars = [
        {"day": f"{day:%b} {day.day}", "spent": total, "seats": seats[day.isoformat()]}
        | {"height": round(float(100 * total / top), 1)}
        for day, total in zip(dates, totals, strict=True)
    ]
    return {"bars": bars, "budget": round(float(100 * budget / top), 1)}


def timeline(story: Json, now: datetime) -> Json:
    """From the item's creation to its end, or to now. Each attempt has the wait that came before it."""

    def moment(stamp: str | None) -> datetime:
        return datetime.fromisoformat(stamp) if stamp else now

    launched = [each for each in story["attempts"] if each["launchedAt"]]
    start = min(moment(story["createdAt"]), *(moment(each["launchedAt"]) for each in launched), now)
    end = max(moment(story["finishedAt"]), start + timedelta(seconds=1))

    def place(time: datetime) -> float:
        return round(min(max(100 * (time - start) / (end - start), 0), 100), 2)

    spans, waited_from = [], 0.0
    for each in launched:
        left, right = min(place(moment(each["launchedAt"])), 99), place(moment(each["finishedAt"]))
        spans.append(each | {"waitedFrom": waited_from, "left": left, "width": max(right - left, 1)})
        waited_from = right
    return {"start": start, "end": end, "spans": spans}


def activity(graph: Json) -> Json | None:
    """The busiest nodes that have dealt with another, laid out as `usher loop activity` lays them out."""
    tied = {edge[end] for edge in graph["edges"] for end in ("from", "to")}
    ranked = sorted((each for each in graph["nodes"] if each["id"] in tied), key=lambda each: -each["count"])
    ranked.sort(key=lambda each: each["kind"] == "card")  # there may be thousands
    shown = {each["id"] for each in ranked[:MOST_NODES]}
    nodes = [each for each in graph["nodes"] if each["id"] in shown]
    if not (edges := [each for each in graph["edges"] if {each["from"], each["to"]} <= shown]):
        return None
    layout = Layout({"nodes": nodes, "edges": edges})
    first, last = (pick(layout.boxes.values(), key=lambda box: box.x) for pick in (min, max))
    kinds = {each["id"]: each["kind"] for each in nodes}
    # An edge within a column bulges out of it.
    bulging = {kinds[each["from"]] for each in edges if kinds[each["from"]] == kinds[each["to"]]}
    left = 0 if "loop" in bulging else first.x - 4
    right = min(layout.width, last.x + WIDTH + (180 if "seat" in bulging else 4))
    return {
        "nodes": [(each, layout.boxes[each["id"]]) for each in nodes],
        "edges": list(zip(edges, layout.lines, strict=True)),
        "omitted": len(ranked) - len(nodes),
        "left": left,
        "width": right - left,
        "height": round(layout.height),
        "boxWidth": WIDTH,
    }
