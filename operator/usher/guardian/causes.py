"""A cause is only ever shown as a digest, because logs may hold secrets. Pure."""

import hashlib
import re

from usher.api.item import ItemStatus
from usher.api.reasons import Reason
from usher.reports.lines import Cause, Line

# The ends that say something about the run itself.
_OWN_FAULTS = frozenset(
    {Reason.NON_ZERO_EXIT, Reason.OOM_KILLED, Reason.INIT_FAILED, Reason.START_DEADLINE_EXCEEDED}
)
# What differs between two tellings of one fault: times, identifiers and long numbers. A status code stays.
_VARYING = re.compile(r"\d[\d/-]{0,10}[T ]?\d\d?:\d+[\d:.,]*Z?|\b[0-9a-f][0-9a-f-]{7,}\b|\d+\.\d+|\d{4,}")


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]


def reported(cause: Cause) -> str | None:
    parts = (cause.stop_class, cause.site, cause.signature)
    return digest(*parts) if any(parts) else None


def of_failure(item: str, loop: str | None, status: ItemStatus) -> str | None:
    """The cause that its last words report, or else their last line."""
    last = status.history[-1] if status.history else None
    if last is None or last.attempt != status.attempt or last.reason not in _OWN_FAULTS:
        return None
    lines = [Line("", each.encode(errors="replace"), True) for each in (status.result or "").splitlines()]
    for line in reversed(lines):
        if line.is_report and (report := line.report(loop)) and report.cause:
            return reported(report.cause)
    words = next(
        (each.text.decode() for each in reversed(lines) if each.text.strip() and not each.is_report), None
    )
    if words is None and last.reason in (Reason.NON_ZERO_EXIT, Reason.INIT_FAILED):
        return None  # an exit code alone is too little to tie runs together
    names = "|".join(re.escape(each) for each in (status.pod_name, status.job_name, item) if each)
    anonymous = re.sub(rf"(?<![\w-])({names})(?![\w-])", "#", words or last.message)
    return digest(last.reason, _VARYING.sub("#", anonymous).strip())
