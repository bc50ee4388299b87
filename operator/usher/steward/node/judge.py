"""Whether a path may go. Pure."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from usher.api import times
from usher.api.pool import ReleaseWindow
from usher.api.reasons import Reason
from usher.api.reclaim import ReclaimPhase
from usher.steward.findings import Findings
from usher.steward.statuses import Verdict

REMOVALS_PER_PASS = 50


REMOVED = Verdict(ReclaimPhase.RECLAIMED, Reason.REMOVED, "It was removed.")
SALVAGED = Verdict(
    ReclaimPhase.RECLAIMED, Reason.SALVAGED, "It was removed. Its work is in an archive: see `usher salvage`."
)


@dataclass(frozen=True)
class Case:
    disk: Findings
    home: str  # the namespace's part of the root
    now: datetime
    doubt: str | None = None  # about pull requests, Pods or the owner
    open_pull: str | None = None
    user: str | None = None  # a Pod that mounts it, or its living owner
    discard_unsaved: bool = False
    salvage_now: bool = False
    salvage_at: datetime | None = None  # None while salvage is off
    keep_until: datetime | None = None
    disk_low: bool = False
    apply: bool = False
    removed: int = 0  # in this pass


def judge(case: Case) -> Verdict:
    """The first match wins."""
    disk, kept = case.disk, ReclaimPhase.KEPT
    if disk.outside:
        return Verdict(kept, Reason.OUTSIDE_ROOT, f"Its real path is not inside {case.home}.")
    if disk.gone:
        return Verdict(ReclaimPhase.RECLAIMED, Reason.ALREADY_GONE, "Nothing is there.")
    if disk.protected:
        return Verdict(kept, Reason.PROTECTED, disk.protected)
    if doubt := disk.unreadable or case.doubt:
        return Verdict(ReclaimPhase.PENDING, Reason.UNJUDGED, f"It cannot be judged: {doubt}.")
    if case.open_pull:
        return Verdict(kept, Reason.OPEN_PULL_REQUEST, f"It goes once {case.open_pull} is merged or closed.")
    if user := disk.in_use or case.user:
        return Verdict(kept, Reason.LIVE, f"{user}. It goes once that has ended.")
    unsaved = disk.changed or disk.unpushed
    if not (case.salvage_now or case.discard_unsaved) and (wait := _wait(case, unsaved)):
        return wait
    salvages = unsaved and (case.salvage_now or not case.discard_unsaved)
    if not case.apply:
        message = f"It would be {'salvaged' if salvages else 'removed'} if steward.apply were true."
        return Verdict(ReclaimPhase.PLANNED, Reason.DRY_RUN, message)
    if case.removed >= REMOVALS_PER_PASS:
        return Verdict(ReclaimPhase.PENDING, Reason.DEFERRED, "It goes in a later pass.")
    return SALVAGED if salvages else REMOVED


def _wait(case: Case, unsaved: str | None) -> Verdict | None:
    """What keeps a path that nobody has asked to salvage or discard."""

    def pending(moment: datetime) -> bool:
        return case.now < moment and not case.disk_low

    advice = f"{unsaved}. Push the work, or set spec.salvage or spec.discardUnsaved."
    if unsaved and not case.salvage_at:
        return Verdict(ReclaimPhase.KEPT, Reason.UNSAVED_WORK, advice)
    if unsaved and case.salvage_at and pending(case.salvage_at):
        message = f"{advice} It is salvaged at {times.format_time(case.salvage_at)}, or when the disk is low."
        return Verdict(ReclaimPhase.KEPT, Reason.UNSAVED_WORK, message, case.salvage_at)
    if case.keep_until and pending(case.keep_until):
        message = f"It goes at {times.format_time(case.keep_until)}, or when the disk is low."
        return Verdict(ReclaimPhase.KEPT, Reason.RETAINED, message, case.keep_until)
    return None


def release_under_way(windows: Iterable[ReleaseWindow], now: datetime) -> bool:
    return any(
        each.cut_at - now <= timedelta(minutes=90) and now - each.publish_at <= timedelta(minutes=30)
        for each in windows
    )
