"""Gathers what attempts show of their profiles, until their pools' holds have taken it in."""

from collections.abc import Sequence

from usher.api import times
from usher.api.hold import Hold, Probe
from usher.api.item import ItemStatus
from usher.api.reasons import Reason
from usher.queue.holds import Trouble
from usher.runs import faults, outcome
from usher.state.cache import Cache
from usher.state.records import Item, Pool


class Troubles:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._pending: dict[str, list[Trouble]] = {}  # by pool
        # The attempts that have failed in a row, by pool, and then by namespace and profile.
        self._failures: dict[str, dict[tuple[str, str], set[str | None]]] = {}

    def of(self, pool: str) -> Sequence[Trouble]:
        return tuple(self._pending.get(pool, ()))

    def taken_in(self, pool: str, troubles: Sequence[Trouble]) -> None:
        if rest := [each for each in self._pending.pop(pool, ()) if each not in troubles]:
            self._pending[pool] = rest

    def forget(self, pool: str) -> None:
        self._pending.pop(pool, None)
        self._failures.pop(pool, None)

    def others_failing(self, item: Item) -> bool:
        """Runs that share an expired key end together, sooner than their hold can be written."""
        pool, key = self._cache.pool(item.lane.pool), (item.ref.namespace, item.lane.profile)
        if not (pool and _most_failures(pool, item)):
            return False
        signs: list[Hold | Trouble] = [*pool.status.holds, *self.of(pool.name)]
        return any(it.reason == Reason.PROFILE_FAILING and (it.namespace, it.profile) == key for it in signs)

    def observe(self, item: Item, old: ItemStatus, new: ItemStatus) -> bool:
        """Whether this change to an attempt's status bears on a hold."""
        pool, profile, now = self._cache.pool(item.lane.pool), item.lane.profile, times.now()
        if not (pool and profile and new.profile_digest):
            return False
        end = new.history[-1] if new.history != old.history else None
        probe = Probe(item=item.ref.name, attempt=new.attempt)
        about = item.ref.namespace, profile, new.profile_digest, probe, new.launched_at or now
        reason, until, stuck = Reason.PROFILE_FAILING, None, False
        if new.limit and (new.limit != old.limit or (end and end.reason == Reason.PROVIDER_LIMIT)):
            message = f"{item.ref.name} reported that the model's provider takes no more for now."
            reason, until = Reason.PROVIDER_LIMIT, new.limit.until
        elif end and end.reason == Reason.PROFILE_FAILING:
            message = f"{item.ref.name}: {end.message}"
        elif not end and faults.is_the_profiles(item, new.reason, new.message or ""):
            message, stuck = f"{item.ref.name}: {new.message}", True
        elif end and (count := self._failed_in_a_row(pool, item, new.job_uid, end.reason)):
            message = f"{count} runs in a row have failed, the last of them {item.ref.name}: {end.message}"
        else:
            return False
        self._pending.setdefault(pool.name, []).append(Trouble(*about, reason, message, now, until, stuck))
        return True

    def _failed_in_a_row(self, pool: Pool, item: Item, job: str | None, reason: str) -> int | None:
        """How many, once they are as many as the profile allows."""
        if not (most := _most_failures(pool, item)):
            return None
        counts, key = self._failures.setdefault(pool.name, {}), (item.ref.namespace, item.lane.profile or "")
        if reason in outcome.SUCCESSES:
            counts.pop(key, None)
        elif reason in faults.RUN_FAILURES:
            counts.setdefault(key, set()).add(job)
        return len(counts.pop(key)) if len(counts.get(key, ())) >= most else None


def _most_failures(pool: Pool, item: Item) -> int | None:
    return next((it.hold_after_failures for it in pool.spec.profiles if it.name == item.lane.profile), None)
