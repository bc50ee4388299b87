"""The finish gate: whether earlier work is failing to land. Pure."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from usher.api.pool import FinishGateStatus
from usher.api.schema import Mode
from usher.forges.protocol import Pull
from usher.state.records import Pool

DAY = timedelta(days=1)
EVERY = timedelta(minutes=10)
_TRUSTED_FOR = 3 * EVERY
_STALE_DRAFTS = 20


def source(pool: Pool) -> str | None:
    """What is read. A verdict on anything else is of no use."""
    gate = pool.spec.finish_gate
    where = f"{gate.host}/{gate.repository}" if gate.host else gate.repository
    return None if gate.mode == Mode.DISABLED else f"{where} {gate.branch_prefix}*"


def measured(
    pool: Pool, runs: int, merged: Sequence[Pull], open_pulls: Sequence[Pull], conflicting: int, now: datetime
) -> FinishGateStatus:
    landed = sum(now - each.merged_at <= DAY for each in merged if each.merged_at)
    drafts = sum(each.draft and now - each.created_at > DAY for each in open_pulls)
    found = []
    if 2 * landed < runs:
        found.append(f"Only {landed} pull requests merged in the last day, for {runs} runs.")
    if drafts > _STALE_DRAFTS:
        found.append(f"{drafts} drafts are over a day old.")
    if 10 * conflicting > 3 * len(open_pulls):
        found.append(f"{conflicting} of {len(open_pulls)} open pull requests conflict.")
    return FinishGateStatus(
        source=source(pool) or "",
        read_at=now,
        verdict="Backlogged" if found else "Clear",
        message=" ".join(found) or "Work is landing.",
        runs=runs,
        merged=landed,
        open=len(open_pulls),
        stale_drafts=drafts,
        conflicting=conflicting,
    )


def unknown(pool: Pool, cause: str, now: datetime) -> FinishGateStatus:
    message = f"The gate holds nothing, because {cause}."
    return FinishGateStatus(source=source(pool) or "", read_at=now, verdict="Unknown", message=message)


def current(pool: Pool, latest: FinishGateStatus | None) -> FinishGateStatus | None:
    known = (each for each in (latest, pool.status.finish_gate) if each and each.source == source(pool))
    found = next(known, None)
    limit = pool.spec.limit
    lowered = min(limit, max(1, limit - -(-3 * limit // 10)))
    return found and found.but(limit=lowered if found.verdict == "Backlogged" else None)


def holds_until(pool: Pool, gate: FinishGateStatus | None, now: datetime) -> datetime | None:
    """An old verdict holds nothing, so a reader that has died cannot slow the pool for ever."""
    if gate is None or gate.limit is None or pool.spec.finish_gate.mode != Mode.LIVE:
        return None
    return until if now < (until := gate.read_at + _TRUSTED_FOR) else None
