"""Judges a launch by what users asked for: the budget, its item's locks, and what that is after."""

from collections import Counter, defaultdict, deque
from decimal import Decimal

# Bounds the memory of a soak, in which nothing refers to an item this many deletions later.
REMEMBERED = 20_000


class Terms:
    """It takes the items' specs and what runs reported, and none of the controller's own accounts."""

    def __init__(self):
        self._specs = {}  # by the item's UID
        self._succeeded = set()  # by namespace and name
        self._reported = defaultdict(dict)  # by the item's UID, and then the attempt
        self._deleted = set()
        self._deletions = deque()
        self._unsettled = defaultdict(list)  # launches with a cap, by pool and day
        self._spent = Counter()  # by pool, day, and a seat or None

    def record(self, item, gone):
        meta, status = item["metadata"], item.get("status", {})
        self._specs[meta["uid"]] = item["spec"]
        if status.get("phase") == "Succeeded":
            self._succeeded.add((meta["namespace"], meta["name"]))
        for each in status.get("history", ()):
            if "cost" in each:
                self._reported[meta["uid"]][str(each["attempt"])] = Decimal(each["cost"])
        if gone:
            self._deleted.add(meta["uid"])
            self._deletions.append((meta["uid"], meta["namespace"], meta["name"]))
        if len(self._deletions) > REMEMBERED:
            self._forget(*self._deletions.popleft())

    def _forget(self, uid, namespace, name):
        self._specs.pop(uid, None)
        self._reported.pop(uid, None)
        self._deleted.discard(uid)
        self._succeeded.discard((namespace, name))

    def broken_by(self, launch, others, pool):
        """`others` are the launches that hold a slot, in any pool."""
        namespace, _, uid, _ = launch.attempt
        if (spec := self._specs.get(uid)) is None:
            return
        for name in spec.get("after", ()):
            if (namespace, name) not in self._succeeded:
                yield f"{launch.item} was launched before {name} had succeeded."
        for other in (each for each in others if each.attempt[0] == namespace):
            for lock in set(spec.get("locks", ())) & set(
                self._specs.get(other.attempt[2], {}).get("locks", ())
            ):
                yield f"{launch.item} was launched while {other.item} held {lock}."
        if launch.cap is not None:
            yield from self._over_budget(launch, pool)

    def _over_budget(self, launch, pool):
        day = launch.pool, launch.at.date()
        used, left = Counter(), []
        for each in *self._unsettled[day], launch:
            least = self._least_cost(each)
            for seat in each.seat, None:
                (used if each.holds_slot else self._spent)[*day, seat] += least
            left += [each] if each.holds_slot else []
        self._unsettled[day] = left
        own = next((each for each in pool["seats"] if each["name"].upper() == launch.seat), {})
        for seat, budget in (None, pool.get("budget", {})), (launch.seat, own.get("budget", {})):
            total = used[*day, seat] + self._spent[*day, seat]
            if "perDay" in budget and total > Decimal(budget["perDay"]):
                yield f"Launching {launch.item} took {seat or launch.pool} to {total} of {budget['perDay']}."

    def _least_cost(self, launch):
        """An attempt that was cut short may never have started."""
        _, _, uid, attempt = launch.attempt
        if (reported := self._reported.get(uid, {}).get(attempt)) is not None:
            return min(reported, launch.cap)
        is_live = launch.holds_slot and uid not in self._deleted
        return launch.cap if is_live or launch.completed else 0
