"""Every item's row, worked out once for each change, so that a list of thousands is quick."""

import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from sys import intern

from usher.api import labels, text, times
from usher.api.item import Phase
from usher.api.resources import Json, Ref
from usher.kube.mirror import Mirror, Record, identity
from usher.runs.successors import Successors
from usher.state.records import Item
from usher.views import outcomes
from usher.views.feeds import Twinned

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


@dataclass(frozen=True, slots=True)
class Entry(Record):
    row: Json  # as if nothing had gone on from it
    read_at: datetime
    words: str  # what a search looks through
    kin: tuple[str, ...]  # the items that it comes after, or goes on from
    outline: Json | None  # of a successor, or an item with a card: as much as those rules read


def _entry(raw: Json, old: Entry | None) -> Entry:
    now, spec, notes = times.now(), raw["spec"], raw["metadata"].get("annotations", {})
    row = outcomes.judged(outcomes.row(raw, now), _ALONE)
    row |= {key: intern(str(row[key])) for key in _SHARED if row[key]}
    row["task"] = text.clip(spec.get("input", "").strip().partition("\n")[0], 200) or None
    earlier = {key: notes[key] for key in labels.SUCCESSOR_OF if key in notes}
    words = " ".join(row[key] for key in _SEARCHED if row[key]).casefold()
    outline = _outline(raw, earlier) if earlier or row["card"] else None
    return Entry(*identity(raw), row, now, words, (*earlier.values(), *spec.get("after", ())), outline)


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
        self._successors: Successors | None = None
        self._entries: list[Entry] = []  # in the order in which the API server lists them, which breaks ties
        self.mirror.subscribe(self._changed)

    def _changed(self, old: Entry | None, new: Entry | None) -> None:
        if old:
            del self._entries[bisect.bisect_left(self._entries, _key(old), key=_key)]
        if new:
            bisect.insort(self._entries, new, key=_key)
        if (old and old.outline) != (new and new.outline):
            self._successors = None

    def outlines(self) -> list[Json]:
        return [each.outline for each in self._entries if each.outline]

    def successors(self) -> Successors:
        if self._successors is None:
            self._successors = Successors(self.outlines())
        return self._successors

    def rows(self, now: datetime, search: str = "") -> Iterator[Json]:
        """As `listing.rows` gives them, each with its `task`. All words of the search must be found."""
        entries, later = list(self._entries), self.successors()
        continued = {*self._taken_up.keys(), *self._followed.keys()}
        for word in search.casefold().split():
            entries = [each for each in entries if word in each.words]
        for each in entries:
            row = outcomes.judged(each.row, later) if each.ref in continued else each.row
            if row["phase"] in _UNDER_WAY and row["seconds"] is not None:
                row = row | {"seconds": row["seconds"] + int((now - each.read_at).total_seconds())}
            yield row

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


def _key(entry: Entry) -> str:
    return str(entry.ref)


def _earlier(entry: Entry, key: str) -> Ref | None:
    return Ref(entry.ref.namespace, entry.row[key]) if entry.row[key] else None
