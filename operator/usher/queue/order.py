"""The items that are ready to launch, kept in order so that a pass looks only at the front."""

import bisect
import heapq
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import datetime

from usher.api.resources import Ref
from usher.kube.mirror import Index
from usher.state.records import Item, Lane, Pool

Rank = tuple[int, datetime, str, str]


def rank(item: Item) -> Rank:
    """Within a seat: higher priority, then older, then name."""
    return -item.priority, item.created, item.ref.name, item.ref.namespace


def turns(pool: Pool, among: Container[str], after: str | None) -> deque[str]:
    """Between seats: round robin in the pool's order, from the one after the last to launch."""
    seats = list(pool.seats)
    start = seats.index(after.lower()) + 1 if after and after.lower() in seats else 0
    return deque(each for each in (*seats[start:], *seats[:start]) if each in among)


class Backlog:
    """Of one pool."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._lanes: dict[Lane, list[Item]] = {}
        self.parents = Index[Ref, Item](lambda item: item.parent)  # by the parent that each names
        for item in items:
            self.add(item)

    def __contains__(self, item: Item) -> bool:
        place = self.ahead_of(item)
        return any(each.uid == item.uid for each in self.of(item.lane)[place : place + 1])

    def add(self, item: Item) -> None:
        bisect.insort(self._lanes.setdefault(item.lane, []), item, key=rank)
        self.parents.update(None, item)

    def discard(self, item: Item) -> None:
        if item in self:
            self.parents.update(self._lanes[item.lane].pop(self.ahead_of(item)), None)
            if not self._lanes[item.lane]:
                del self._lanes[item.lane]

    def ahead_of(self, item: Item) -> int:
        """How many stand before this item in its lane, or would if it were there."""
        return bisect.bisect_left(self.of(item.lane), rank(item), key=rank)

    def lanes(self) -> list[Lane]:
        return list(self._lanes)

    def of(self, lane: Lane) -> Sequence[Item]:
        return self._lanes.get(lane, ())

    def front(self, lanes: Sequence[Lane]) -> Iterator[Item]:
        """The items of these lanes, best first. Only what is taken from it is looked at."""
        return heapq.merge(*map(self.of, lanes), key=rank)
