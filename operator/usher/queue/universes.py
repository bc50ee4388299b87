"""Which namespaces are child universes, and a child cluster's hold, penalty and flapping. Pure."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from usher.api import text
from usher.api.pool import ChildUniverses, UniverseState, UniverseStatus
from usher.state.builtin import Namespace
from usher.state.records import Pool


def children(pool: Pool, namespaces: Iterable[Namespace]) -> frozenset[str]:
    if (selector := pool.spec.child_universes.namespace_selector) is None:
        return frozenset()
    selected = frozenset(each.ref.name for each in namespaces if selector.matches(each.labels))
    return selected.difference(pool.spec.namespaces)


def advanced(
    name: str,
    old: UniverseStatus | None,
    state: UniverseState,
    fault: str | None,
    rules: ChildUniverses,
    now: datetime,
) -> UniverseStatus:
    status = old or UniverseStatus(name=name, type="Cluster", state=state, since=now)
    since, was_readable = status.since or now, status.state == UniverseState.READABLE
    if was_readable and now - since >= rules.alert_after:
        status = status.but(trouble_since=None, held_for=None)
    if state == UniverseState.READABLE:
        if status.state == UniverseState.UNREADABLE:
            held_for = (status.held_for or timedelta()) + _whole(now - since)
            status = status.but(held_for=min(rules.hold, held_for))
        return status.but(state=state, since=since if was_readable else now, message=None, penalty=False)
    status = status.but(since=now if was_readable else since)
    if state == UniverseState.UNREADABLE:
        trouble_since = status.trouble_since or status.since
        status = status.but(state=state, message=text.clip(fault or "", 512), trouble_since=trouble_since)
    elif was_readable:  # a restart that finds it unreadable leaves it so, and its clock running
        status = status.but(state=state)
    return status.but(penalty=now >= hold_ends(status, rules))


def hold_ends(status: UniverseStatus, rules: ChildUniverses) -> datetime:
    """The outages of one spell of trouble share one hold, so that flapping cannot renew it."""
    assert status.since
    used = status.held_for if status.state == UniverseState.UNREADABLE else None
    return status.since + rules.hold - (used or timedelta())


def next_change(status: UniverseStatus, rules: ChildUniverses) -> datetime | None:
    if status.state != UniverseState.READABLE:
        return None if status.penalty else hold_ends(status, rules)
    return status.since + rules.alert_after if status.trouble_since and status.since else None


def _whole(span: timedelta) -> timedelta:
    """Rounded up to a second, so that even the shortest outage uses some of the hold."""
    return timedelta(seconds=-(-span // timedelta(seconds=1)))
