"""The status that a verdict leaves on its request, whether a steward or the controller writes it. Pure."""

from datetime import datetime
from typing import NamedTuple

from usher.api import text
from usher.api.conditions import Condition, with_condition
from usher.api.reasons import Reason
from usher.api.reclaim import ReclaimPhase, ReclaimStatus, Salvage
from usher.steward.findings import Findings
from usher.steward.records import Request

_MOST_LINES = 20
# Under any other, something besides its unsaved work keeps the path, and the wait for salvage starts afresh.
_FOR_ITS_WORK = (Reason.UNSAVED_WORK, Reason.RETAINED, Reason.DRY_RUN)


class Verdict(NamedTuple):
    phase: ReclaimPhase
    reason: Reason
    message: str
    until: datetime | None = None  # when time alone will change it


class Outcome(NamedTuple):
    verdict: Verdict
    found: Findings
    salvage: Salvage | None = None


def status_of(request: Request, outcome: Outcome, judged: datetime, now: datetime) -> ReclaimStatus:
    verdict, found, salvage = outcome
    if verdict.phase == ReclaimPhase.PENDING:  # an outage must not put the salvage off
        since = request.unsaved_since
    elif verdict.reason in _FOR_ITS_WORK and (found.changed or found.unpushed):
        since = request.unsaved_since or judged
    else:
        since = None
    message = text.clip(text.printable(verdict.message))
    return ReclaimStatus(
        observed_generation=request.generation,
        phase=verdict.phase,
        reason=verdict.reason,
        message=message,
        conditions=conditions(request, verdict.phase, verdict.reason, message, now),
        bytes=found.bytes,
        holds=[text.clip(text.printable(line), 300) for line in found.holds[:_MOST_LINES]] or None,
        unsaved_since=since,
        salvage=salvage,
        finished_at=now if verdict.phase == ReclaimPhase.RECLAIMED else None,
    )


def conditions(request: Request, phase: str, reason: str, message: str, now: datetime) -> list[Condition]:
    """Only a path outside the root is a fault of the spec. To keep any other is the steward's job."""
    valid = reason != Reason.OUTSIDE_ROOT
    why = (Reason.VALID, "") if valid else (reason, message)
    ready = with_condition(request.conditions, "Ready", valid, *why, now)
    return with_condition(ready, "Reclaimed", phase == ReclaimPhase.RECLAIMED, reason, "", now)
