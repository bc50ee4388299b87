"""The gates that a ready item must pass, in the order in which they stand here. Pure."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from enum import Enum, auto

from usher.api.freeze import FreezePhase
from usher.api.money import format_amount
from usher.api.pool import UniverseState
from usher.api.reasons import Reason
from usher.api.text import listing
from usher.api.times import format_duration, format_time, relative
from usher.queue import finish_gate, locks, spend, universes
from usher.queue.counting import Run
from usher.queue.snapshot import Turn
from usher.queue.verdicts import Wait
from usher.state.records import Freeze, Item, Pool

_FREED = "A slot comes free when a holder ends (usher cancel NAME), or with a higher"
_CLOCK = "It only waits for the clock."


class Scope(Enum):
    """Who waits when a gate is shut to an item."""

    SEAT = auto()  # everything behind it
    LANE = auto()  # the items that share its namespace and profile; the rest of the seat goes on
    ITEM = auto()  # that item alone. Each pass asks about it again


class Gate(ABC):
    """A subclass in this file is a gate. The planner checks it, and `usher why` shows the rest."""

    reason: Reason
    scope = Scope.SEAT

    @abstractmethod
    def check(self, turn: Turn, item: Item) -> Wait | None: ...

    @abstractmethod
    def figures(self, turn: Turn, item: Item) -> str:
        """What it sees while it is open."""

    @abstractmethod
    def advice(self, turn: Turn, item: Item) -> str:
        """What a user can do while it is shut."""

    def holders(self, turn: Turn, item: Item) -> Sequence[Run] | None:
        """The runs that keep it shut, if runs do."""
        return None

    def wait(self, message: str, until: datetime | None = None) -> Wait:
        return Wait(self.reason, message, until)


class CountKnown(Gate):
    reason = Reason.COUNT_UNKNOWN

    def check(self, turn: Turn, item: Item) -> Wait | None:
        return self.wait(doubt) if (doubt := turn.snapshot.doubt) else None

    def figures(self, turn: Turn, item: Item) -> str:
        return "The controller reports no doubt."

    def advice(self, turn: Turn, item: Item) -> str:
        return "Mend the controller's rights or its connection, as the message says."


class Frozen(Gate):
    reason, scope = Reason.FROZEN, Scope.LANE

    def check(self, turn: Turn, item: Item) -> Wait | None:
        for each in self._holding(turn, item):
            end = format_time(until) if (until := each.spec.until) else "it is deleted"
            return self.wait(f'Freeze "{each.ref}" holds launches until {end}: {each.spec.reason}', until)
        return None

    def figures(self, turn: Turn, item: Item) -> str:
        return "No freeze holds it."

    def advice(self, turn: Turn, item: Item) -> str:
        names = " ".join(each.ref.name for each in self._holding(turn, item))
        return f"To end the freeze early: usher thaw {names}"

    def _holding(self, turn: Turn, item: Item) -> list[Freeze]:
        holding = (each for each in freezes_over(turn, item) if each.spec.hold_launches)
        return sorted(holding, key=lambda each: each.ref)


class _Held:
    """The two kinds of hold differ only in their cause."""

    reason: Reason
    scope = Scope.LANE

    def check(self, turn: Turn, item: Item) -> Wait | None:
        if (hold := turn.pool.hold_on(item.lane)) is None or hold.reason != self.reason:
            return None
        held = f'Profile "{hold.profile}" is held in {hold.namespace}'
        if probe := hold.probe.item if hold.probe else turn.probes.get(hold.name):
            return Wait(self.reason, f"{held} until {probe} gets through. {hold.message}")
        message = f"{held} until {format_time(hold.until)}. {hold.message}"
        return Wait(self.reason, message, hold.until) if turn.now < hold.until else None

    def figures(self, turn: Turn, item: Item) -> str:
        hold = turn.pool.hold_on(item.lane)
        return "The next item goes as a probe." if hold and hold.reason == self.reason else "No hold."

    def advice(self, turn: Turn, item: Item) -> str:
        mend = "Mend the profile or its key. " if self.reason == Reason.PROFILE_FAILING else ""
        lift = f"usher holds lift {item.lane.profile} --pool {turn.pool.name} -n {item.ref.namespace}"
        return f"{mend}The hold ends once a probe gets through. To end it now: {lift}"


class ProviderLimit(_Held, Gate):
    reason = Reason.PROVIDER_LIMIT


class ProfileFailing(_Held, Gate):
    reason = Reason.PROFILE_FAILING


class UnreadableUniverse(Gate):
    reason = Reason.UNIVERSE_UNREADABLE

    def check(self, turn: Turn, item: Item) -> Wait | None:
        for each in turn.snapshot.clusters:
            if each.state != UniverseState.READABLE and not each.penalty:
                until = universes.hold_ends(each, turn.pool.spec.child_universes)
                cause = f"cannot be read: {each.message}" if each.message else "has not answered yet"
                held = f"Launches are held until {format_time(until)} at most."
                return self.wait(f"Child universe {each.name} {cause}. {held}", until)
        return None

    def figures(self, turn: Turn, item: Item) -> str:
        states = [f"{each.name} is {each.state}" for each in turn.snapshot.clusters]
        return listing(states) if states else "No child cluster."

    def advice(self, turn: Turn, item: Item) -> str:
        return f"Mend the cluster or its Secret, or take it out of the pool: {_edit(turn)}"


class SeatCap(Gate):
    reason = Reason.SEAT_CAP

    def check(self, turn: Turn, item: Item) -> Wait | None:
        runs, most = self.holders(turn, item), cap(turn.pool, item.lane.seat)
        if len(runs) < most:
            return None
        use = f"Seat {turn.pool.spelling(item.lane.seat)} has {len(runs)} of {most} runs{_split(runs)}."
        return _parents(turn, runs, most, use) or self.wait(f"{use} {self._binding(turn, item)[0]}")

    def figures(self, turn: Turn, item: Item) -> str:
        pool, seat = turn.pool, item.lane.seat
        return f"{len(self.holders(turn, item))} of {cap(pool, seat)} runs in {pool.spelling(seat)}."

    def advice(self, turn: Turn, item: Item) -> str:
        lead = _FREED if cap(turn.pool, item.lane.seat) else "The seat opens with a higher"
        return f"{lead} {self._binding(turn, item)[1]}: {_edit(turn)}"

    def holders(self, turn: Turn, item: Item) -> Sequence[Run]:
        return turn.census.against(turn.pool, item.lane.seat)

    def _binding(self, turn: Turn, item: Item) -> tuple[str, str]:
        """What binds, and what would have to be raised."""
        own, gate = turn.pool.seats[item.lane.seat].cap, ceiling(turn.pool, item.lane.seat)
        if gate is None or gate > own:
            return "Its own cap binds." if own else "Its cap of 0 closes it.", "cap"
        if gate < own:
            return f"The release gate lowers its cap of {own}.", "releaseGate ceiling"
        return f"Its own cap and the release gate are both {own}.", "cap and releaseGate ceiling"


class PoolLimit(Gate):
    reason = Reason.POOL_LIMIT

    def check(self, turn: Turn, item: Item) -> Wait | None:
        runs, limit = turn.census.runs, turn.pool.spec.limit
        if _used(turn) < limit:
            return None
        use = f'Pool "{turn.pool.name}" has {len(runs)} of {limit} slots in use{_split(runs)}.'
        if penalty := turn.snapshot.penalty:
            return self.wait(f"{use} It gives up {penalty} more for unreadable child universes.")
        return _parents(turn, runs, limit, use) or self.wait(use)

    def figures(self, turn: Turn, item: Item) -> str:
        return f"{_used(turn)} of {turn.pool.spec.limit} slots."

    def advice(self, turn: Turn, item: Item) -> str:
        return f"{_FREED} limit: {_edit(turn)}"

    def holders(self, turn: Turn, item: Item) -> Sequence[Run]:
        return turn.census.runs


class FinishGate(Gate):
    reason = Reason.FINISH_GATE

    def check(self, turn: Turn, item: Item) -> Wait | None:
        gate = turn.snapshot.finish_gate
        until = finish_gate.holds_until(turn.pool, gate, turn.now)
        if not gate or not until or _used(turn) < (gate.limit or 0):
            return None
        lowered = f"The finish gate lowers the limit from {turn.pool.spec.limit} to {gate.limit}"
        return self.wait(f"{lowered}, and {_used(turn)} are in use. {gate.message}", until)

    def figures(self, turn: Turn, item: Item) -> str:
        gate = turn.snapshot.finish_gate
        return f"{turn.pool.spec.finish_gate.mode}. {gate.message if gate else ''}".strip()

    def advice(self, turn: Turn, item: Item) -> str:
        return f"Merge or close pull requests, or set finishGate.mode to Shadow: {_edit(turn)}"

    def holders(self, turn: Turn, item: Item) -> Sequence[Run]:
        return turn.census.runs


class Locked(Gate):
    reason, scope = Reason.LOCKED, Scope.ITEM

    def check(self, turn: Turn, item: Item) -> Wait | None:
        view, namespace = turn.snapshot.locks, item.ref.namespace
        for lock in view.needed_by(item):
            if holder := turn.holders.get((namespace, lock)):
                return self.wait(f"{holder.name} holds {locks.describe(lock)}.")
            for other in view.uncounted:
                if namespace in other.spec.namespaces or other.spec.child_universes.namespace_selector:
                    return self.wait(f'Pool "{other.name}" may hold its locks, and has not been counted yet.')
        for lock, _, first in view.ahead_of(item):
            return self.wait(f"{first.name} is ahead of it for {locks.describe(lock)}.")
        return None

    def figures(self, turn: Turn, item: Item) -> str:
        needed = [locks.describe(each) for each in turn.snapshot.locks.needed_by(item)]
        return f"Free: {listing(needed)}." if needed else "It needs no lock."

    def advice(self, turn: Turn, item: Item) -> str:
        return "A lock comes free when its holder ends (usher cancel NAME). A higher priority goes first."


class Budget(Gate):
    reason = Reason.BUDGET

    def check(self, turn: Turn, item: Item) -> Wait | None:
        if not (own := spend.reservation(turn.pool, item)):
            return None
        for seat, most in self._budgets(turn, item):
            if turn.use.spent[seat] + turn.use.reserved[seat] + own > most:
                ends = spend.midnight(turn.pool, turn.now)
                needs = f"This run needs {format_amount(own)}. The day ends at {format_time(ends)}."
                return self.wait(f"{self._use(turn, seat, most)} {needs}", ends)
        return None

    def figures(self, turn: Turn, item: Item) -> str:
        return " ".join(self._use(turn, *each) for each in self._budgets(turn, item)) or "No daily budget."

    def advice(self, turn: Turn, item: Item) -> str:
        room = "There is room when runs end below their caps, at midnight, with a lower spec.maxCost"
        return f"{room}, or with a higher budget.perDay: {_edit(turn)}"

    def _budgets(self, turn: Turn, item: Item) -> list[tuple[str | None, Decimal]]:
        found = ((each, spend.per_day(turn.pool, each)) for each in (item.lane.seat, None))
        return [(seat, most) for seat, most in found if most is not None]

    def _use(self, turn: Turn, seat: str | None, most: Decimal) -> str:
        who = f"Seat {turn.pool.spelling(seat)}" if seat else f'Pool "{turn.pool.name}"'
        spent, reserved = format_amount(turn.use.spent[seat]), format_amount(turn.use.reserved[seat])
        return f"{who} has spent {spent} and reserved {reserved} of today's {format_amount(most)}."


class Stagger(Gate):
    reason = Reason.STAGGER

    def check(self, turn: Turn, item: Item) -> Wait | None:
        gap = turn.pool.spec.launch.stagger
        if self._skips(turn, item) or not turn.launch_times:
            return None
        opens = turn.launch_times[-1] + gap
        message = f"Launches are {format_duration(gap)} apart. The next may start at {format_time(opens)}."
        return self.wait(message, opens) if turn.now < opens else None

    def figures(self, turn: Turn, item: Item) -> str:
        last = turn.launch_times and f"the last was {relative(turn.launch_times[-1], turn.now)}"
        gap = format_duration(turn.pool.spec.launch.stagger)
        return "Skipped." if item.skip_stagger else f"{gap} between launches; {last or 'none yet'}."

    def advice(self, turn: Turn, item: Item) -> str:
        if item.skip_stagger:
            return f"{_CLOCK} Another seat has waited for its turn."
        return f"{_CLOCK} spec.skipStagger passes this gate."

    def _skips(self, turn: Turn, item: Item) -> bool:
        """Each launch restarts the clock, so a seat may be overtaken for one stagger only."""
        since = turn.pool.status.overtaken_since if turn.overtaking else None
        return item.skip_stagger and not (since and turn.now >= since + turn.pool.spec.launch.stagger)


class BurstLimit(Gate):
    reason = Reason.BURST_LIMIT

    def check(self, turn: Turn, item: Item) -> Wait | None:
        limit, times = turn.pool.spec.launch.burst, turn.launch_times
        if not limit or len(times) < limit.max or turn.now >= (opens := times[-limit.max] + limit.window):
            return None
        used = f"The pool has made its {limit.max} launches within {format_duration(limit.window)}."
        return self.wait(f"{used} The next may start at {format_time(opens)}.", opens)

    def figures(self, turn: Turn, item: Item) -> str:
        if (limit := turn.pool.spec.launch.burst) is None:
            return "No limit."
        used = sum(turn.now - each < limit.window for each in turn.launch_times)
        return f"{used} of {limit.max} launches within {format_duration(limit.window)}."

    def advice(self, turn: Turn, item: Item) -> str:
        return _CLOCK


GATES: list[Gate] = [gate() for gate in Gate.__subclasses__()]


def ceiling(pool: Pool, seat: str) -> int | None:
    """The release gate's cap on a seat."""
    if (gate := pool.spec.release_gate) is None:
        return None
    return min((cap for name, cap in gate.seats.items() if name.lower() == seat), default=gate.default)


def cap(pool: Pool, seat: str) -> int:
    own, gate = pool.seats[seat].cap, ceiling(pool, seat)
    return own if gate is None else min(own, gate)


def freezes_over(turn: Turn, item: Item) -> list[Freeze]:
    active = (each for each in turn.snapshot.freezes if each.spec.phase(turn.now) == FreezePhase.ACTIVE)
    return [each for each in active if each.spec.covers(item.lane.seat, item.lane.namespace)]


def _used(turn: Turn) -> int:
    return len(turn.census.runs) + turn.snapshot.penalty


def _edit(turn: Turn) -> str:
    return f"edit the pool's Helm values or, if Helm did not make it, kubectl edit seatpool {turn.pool.name}"


def _split(runs: Sequence[Run]) -> str:
    places = Counter(run.universe for run in runs if run.seat)
    here, unattributed = places.pop(None, 0), sum(run.seat is None for run in runs)
    parts = [f"{here} here", *(f"{n} in child universe {name}" for name, n in sorted(places.items())[:5])]
    parts += [f"{sum(n for _, n in sorted(places.items())[5:])} in other child universes"] * (len(places) > 5)
    parts += [f"{unattributed} unattributed"] * bool(unattributed)
    return f" ({', '.join(parts)})" if runs else ""


def _parents(turn: Turn, runs: Sequence[Run], slots: int, use: str) -> Wait | None:
    """A deadlock, if the parents wait for their children."""
    parents = turn.snapshot.backlog.parents
    if not (slots and runs and all(run.ours and run.holder in parents for run in runs)):
        return None
    holders = listing(sorted(str(run.holder) for run in runs), most=5)
    advice = "Raise the cap or the limit, cancel a parent, or give the children another seat."
    return Wait(Reason.BLOCKED_BY_PARENTS, f"{use} Each is the parent of a waiting item: {holders}. {advice}")
