"""Whether an attempt that has failed is followed by another, and when. Pure."""

from datetime import timedelta

from usher.api.item import Ending, ItemStatus
from usher.api.reasons import Reason
from usher.runs import costs, faults, outcome
from usher.runs.outcome import Sighting
from usher.state.records import Item

MOST_REQUEUES = 20
HELD = frozenset({Reason.PROVIDER_LIMIT, Reason.PROFILE_FAILING})

_NOT_THE_AGENTS = outcome.SUCCESSES | {Reason.CANCELLED, Reason.DELIVERY_FAILED, Reason.DELIVERY_INTERRUPTED}


def explained(status: ItemStatus, ending: Ending, seen: Sighting) -> Ending:
    """The end, or the deeper cause that the run's reports or a hold point to."""
    if ending.reason in _NOT_THE_AGENTS | {Reason.COST_EXCEEDED} or (
        status.checkpoint and status.checkpoint.finished
    ):
        return ending
    if over := costs.exceeded(status, stopped=True):
        return over.but(message=f"{over.message} {ending.message}")
    if (status.requeues or 0) >= MOST_REQUEUES:
        return ending
    if status.limit:
        message = f"The model's provider takes no more for now. {ending.message}"
        return Ending(reason=Reason.PROVIDER_LIMIT, message=message)
    probes = seen.probes and seen.probes.reason == Reason.PROFILE_FAILING
    if (probes or seen.others_failing) and ending.reason in faults.RUN_FAILURES:
        how = "as a probe" if probes else "like the runs before it"
        return Ending(reason=Reason.PROFILE_FAILING, message=f"It failed {how}. {ending.message}")
    return ending


def with_one_used(item: Item, status: ItemStatus, reason: str) -> ItemStatus | None:
    if reason == Reason.COST_EXCEEDED:
        return None
    if reason in HELD and (status.started_at or status.result):
        return status.but(requeues=(status.requeues or 0) + 1)
    if reason in outcome.NO_ROOM | HELD or reason == Reason.FORGE_UNAVAILABLE:
        return status
    if reason == Reason.OTHER_CONTROLLER and not status.started_at:
        return status
    if reason in outcome.DISRUPTIONS:
        used = status.disruption_retries_used + 1
        return status.but(disruption_retries_used=used) if used <= item.limits.disruption_retries else None
    used = status.retries_used + 1
    return status.but(retries_used=used) if used <= item.limits.retries else None


def pause(first: timedelta, status: ItemStatus, reason: str, seen: Sighting) -> timedelta | None:
    """None if a hold does the waiting, and the item keeps its place."""
    edited = seen.profile_digest not in (None, status.profile_digest)
    if reason == Reason.PROFILE_FAILING and seen.probes and not edited:
        # The fault may be its own after all, so another item is the next probe.
        return faults.hold_pause(seen.probes.failed_probes + 1) + timedelta(minutes=1)
    return None if reason in HELD else backoff(first, status.attempt)


def backoff(first: timedelta, attempt: int) -> timedelta:
    return first * (1 << min(attempt - 1, 6))
