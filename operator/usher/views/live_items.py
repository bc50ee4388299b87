"""Every item's row, worked out once for each change, so that a list of thousands is quick."""

import bisect
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from sys import intern
from typing import NamedTuple

from usher.api import labels, text, times
from usher.api.item import Phase
from usher.api.resources import Json, Ref
from usher.kube.mirror import Mirror, Record, identity
from usher.runs.successors import Successors
from usher.state.records import Item
from usher.views import listing, outcomes
from usher.views.feeds import Twinned
from usher.views.listing import Filter, Group

_UNDER_WAY = Phase.STARTING, Phase.RUNNING
_SHARED = "namespace", "pool", "seat", "profile", "batch", "loop", "phase", "reason", "message", "repository"
_SEARCHED = (
    "name",
    "task",
    "repository",
    "branch",
    "pullRequest",
    "card",
    "batch",
    "loop",
    "reason",
    "profile",
)
_ALONE = Successors()
_RANK = attrgetter("rank")


@dataclass(frozen=True, slots=True)
class Entry(Record):
    row: Json  # as if nothing had gone on from it
    read_at: datetime
    rank: tuple[float, str]  # ties are in the order in which the API server lists them
    kin: tuple[str, ...]  # the items that it comes after, or goes on from
    outline: Json | None  # of a successor, or an item with a card: as much as those rules read


def _entry(raw: Json, old: Entry | None) -> Entry:
    now, spec, notes = times.now(), raw["spec"], raw["metadata"].get("annotations", {})
    row = outcomes.judged(outcomes.row(raw, now), _ALONE)
    row |= {key: intern(str(row[key])) for key in _SHARED if row[key]}
    row["task"] = text.clip(spec.get("input", "").strip().partition("\n")[0], 200) or None
    earlier = {key: notes[key] for key in labels.SUCCESSOR_OF if key in notes}
    row["words"] = " ".join(row[key] for key in _SEARCHED if row[key]).casefold()
    row["group"] = listing.group_of(row)
    outline = _outline(raw, earlier) if earlier or row["card"] else None
    rank = -datetime.fromisoformat(outcomes.last_change(row)).timestamp(), str(Ref.of(raw))
    return Entry(*identity(raw), row, now, rank, (*earlier.values(), *spec.get("after", ())), outline)


def _outline(raw: Json, earlier: Json) -> Json:
    meta, spec = raw["metadata"], raw["spec"]
    marks = {key: value for key, value in meta.get("labels", {}).items() if key == labels.LOOP}
    names = {key: meta[key] for key in ("namespace", "name", "creationTimestamp")}
    return {
        "metadata": names | {"annotations": earlier, "labels": marks},
        "spec": {key: spec[key] for key in ("seat", "card", "cancel") if key in spec},
        "status": {"attempt": raw.get("status", {}).get("attempt", 0)},
    }


class LiveItems:
    def __init__(self, records: Mirror[Item]) -> None:
        self.mirror = Twinned(records, _entry)
        self._taken_up = self.mirror.index(lambda each: _earlier(each, "retryOf"))
        self._followed = self.mirror.index(lambda each: _earlier(each, "followupOf"))
        self._under_way = self.mirror.index(_is_timed)
        self._successors: Successors | None = None
        self._entries: list[Entry] = []  # in the order shown, so that no page sorts them
        self.mirror.subscribe(self._changed)

    def _changed(self, old: Entry | None, new: Entry | None) -> None:
        if old:
            del self._entries[self._place(old)]
        if new:
            bisect.insort(self._entries, new, key=_RANK)
        if (old and old.outline) != (new and new.outline):
            self._successors = None

    def outlines(self) -> list[Json]:
        return [each.outline for each in self._entries if each.outline]

    def successors(self) -> Successors:
        if self._successors is None:
            self._successors = Successors(sorted(self.outlines(), key=Ref.of))  # as they are listed
        return self._successors

    def rows(self, now: datetime) -> list[Json]:
        """As `listing.rows` gives them, the latest first. Each also has its `task`, `group` and `words`."""
        rows, later = [each.row for each in self._entries], self.successors()
        continued = map(self.mirror.get, {*self._taken_up.keys(), *self._followed.keys()})
        for each in filter(None, continued):
            row = rows[self._place(each)] = outcomes.judged(each.row, later)
            row["group"] = listing.group_of(row)
        for each in self._under_way[True]:
            place, elapsed = self._place(each), int((now - each.read_at).total_seconds())
            rows[place] = rows[place] | {"seconds": each.row["seconds"] + elapsed}
        return rows

    def _place(self, entry: Entry) -> int:
        return bisect.bisect_left(self._entries, entry.rank, key=_RANK)

    def relatives(self, ref: Ref) -> list[Ref]:
        """The item, and all that are tied to it by retries, follow-ups and `after`."""
        ties = defaultdict[str, set[str]](set)
        for each in self.mirror.values():
            for other in each.kin if each.ref.namespace == ref.namespace else ():
                ties[other].add(each.ref.name)
                ties[each.ref.name].add(other)
        found, edge = set[str](), {ref.name}
        while edge:
            found |= edge
            edge = {other for name in edge for other in ties[name]} - found
        return list(filter(self.mirror.get, (Ref(ref.namespace, name) for name in sorted(found))))


class Selection(NamedTuple):
    groups: dict[str, list[Json]]
    older_failures: int

    @property
    def totals(self) -> Json:
        return listing.totals([row for rows in self.groups.values() for row in rows])


def selected(rows: list[Json], wanted: Filter, search: str = "") -> Selection:
    """What `listing.arranged` makes of live rows that have every word of the search, copying none. Pure."""
    for word in search.casefold().split():
        rows = [row for row in rows if word in row["words"]]
    if replace(wanted, since=None) != Filter():
        rows = list(filter(wanted.takes, rows))
    groups: dict[str, list[Json]] = {each: [] for each in Group}
    older = 0
    for row in rows:
        if wanted.since and outcomes.ended_before(row, wanted.since):
            older += row["needsPerson"]
        else:
            groups[row["group"]].append(row)
    return Selection(groups, older)


def _is_timed(entry: Entry) -> bool | None:
    return (entry.row["phase"] in _UNDER_WAY and entry.row["seconds"] is not None) or None


def _earlier(entry: Entry, key: str) -> Ref | None:
    return Ref(entry.ref.namespace, entry.row[key]) if entry.row[key] else None
