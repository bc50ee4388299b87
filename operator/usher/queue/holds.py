"""When a hold on a profile in a namespace starts, grows and ends. Pure."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from usher.api import text
from usher.api.hold import Hold, Probe
from usher.api.item import Phase
from usher.api.pool import Launch
from usher.api.reasons import Reason
from usher.api.resources import Ref
from usher.runs.faults import hold_pause
from usher.state.records import Item, Pool

PROVEN_AFTER = timedelta(minutes=2)
_LONGEST = timedelta(days=1)

Items = Callable[[Ref], Item | None]


class Trouble(NamedTuple):
    """What one attempt has shown of its profile."""

    namespace: str
    profile: str
    digest: str  # of the profile as it ran
    attempt: Probe
    launched_at: datetime
    reason: Reason
    message: str
    time: datetime
    until: datetime | None = None  # by the provider's word
    stuck: bool = False  # it cannot start, and Kubernetes goes on trying


def advanced(pool: Pool, troubles: Iterable[Trouble], items: Items, now: datetime) -> list[Hold]:
    """Taking in a trouble for a second time changes nothing."""
    holds = {(each.namespace, each.profile): each for each in pool.status.holds}
    for trouble in troubles:
        if trouble.reason == Reason.PROVIDER_LIMIT or trouble.digest == pool.digests.get(trouble.profile):
            holds[trouble[:2]] = _troubled(holds.get(trouble[:2]), trouble)
    return [
        kept for each in holds.values() if not _lifted(each, pool) and (kept := _probed(each, items, now))
    ]


def _troubled(hold: Hold | None, trouble: Trouble) -> Hold:
    told = trouble.until and trouble.until > trouble.time and min(trouble.until, trouble.time + _LONGEST)
    if hold and trouble.stuck:
        return hold.but(probe=hold.probe or trouble.attempt)
    if hold and trouble.launched_at <= hold.renewed_at and trouble.attempt != hold.probe:
        # It was under way already, so it is no news.
        return hold.but(until=max(hold.until, told or hold.until))
    failed_probes = hold.failed_probes + 1 if hold else 0
    paused = trouble.time + hold_pause(failed_probes)
    if told and hold:  # a provider that keeps saying "in ten seconds" would soon use up an item's requeues
        told = max(told, paused)
    return Hold(
        namespace=trouble.namespace,
        profile=trouble.profile,
        reason=trouble.reason,
        message=text.clip(trouble.message, 512),
        since=hold.since if hold else trouble.time,
        renewed_at=trouble.time,
        until=told or paused,
        failed_probes=failed_probes,
        probe=trouble.attempt if trouble.stuck else None,
        profile_digest=trouble.digest,
    )


def _lifted(hold: Hold, pool: Pool) -> bool:
    digest = pool.digests.get(hold.profile)
    edited = hold.reason == Reason.PROFILE_FAILING and digest != hold.profile_digest
    return not pool.invalid and (digest is None or edited or pool.lifted.get(hold.name) == hold.since)


def _probed(hold: Hold, items: Items, now: datetime) -> Hold | None:
    if hold.probe is None:
        return hold if now < hold.until + _LONGEST else None  # no item has wanted the profile for a day
    item = items(Ref(hold.namespace, hold.probe.item))
    if item and item.waiting and item.attempt < hold.probe.attempt:  # its status has yet to show the launch
        return hold
    if not item or item.attempt != hold.probe.attempt:
        return hold.but(probe=None)
    if item.phase == Phase.SUCCEEDED or ((at := _proven_at(item)) and now >= at):
        return None
    return hold.but(probe=None) if item.waiting or item.finished else hold


def _proven_at(item: Item | None) -> datetime | None:
    running = item and item.reason == Reason.STARTED and item.started_at
    return running + PROVEN_AFTER if running else None


def next_change(hold: Hold, items: Items) -> datetime | None:
    return _proven_at(items(Ref(hold.namespace, hold.probe.item))) if hold.probe else hold.until + _LONGEST


def with_probes(holds: Iterable[Hold], launches: Iterable[Launch]) -> list[Hold]:
    """The gate lets no other launch through a hold."""
    probes = {
        (each.namespace, each.profile): Probe(item=each.item, attempt=each.attempt) for each in launches
    }
    return [each.but(probe=probes.get((each.namespace, each.profile), each.probe)) for each in holds]
