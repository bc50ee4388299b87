"""What a piece of a run's log adds to its Loop's status. Pure."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from usher.api import tallies, times
from usher.api.loop import Cursor, LoopStatus, ReportCounts
from usher.api.tallies import Mark
from usher.reports.lines import Excerpt, Report
from usher.state.records import Pool

MOST_REPORTS = 200  # in one reading of one Pod

_EDGES = {"delegation": "delegation", "reply": "reply", "decision": "reply"}


@dataclass
class Findings:
    after: str  # the timestamp of the last line that has been read
    reports: list[tuple[datetime, Report]] = field(default_factory=list)
    dropped: int = 0

    def read(self, excerpt: Excerpt, loop: str, *, ended: bool) -> None:
        start = self.after
        lines = [line for line in excerpt.lines() if line.stamp > start]
        if lines and not lines[-1].whole:
            if ended and not excerpt.cut:
                lines[-1] = lines[-1]._replace(whole=True)
            elif not excerpt.cut or len(lines) > 1:
                lines.pop()  # the next reading has the rest of it
        for line in lines:
            self.after = max(self.after, line.stamp)
            room = len(self.reports) < MOST_REPORTS or b'"failed"' in line.text  # a flood must not hide that
            if line.is_report and room and (report := line.report(loop)):
                self.reports.append((line.time, report))
            else:
                self.dropped += line.is_report
        if excerpt.cut and not ended and start and self.after[:19] == start[:19]:
            # A log can be asked for only from a whole second, and this one holds more than a reading.
            # An ended run's tail is read next, and its last words may lie in this very second.
            next_second = times.format_time(datetime.fromisoformat(start) + timedelta(seconds=1))
            self.after = next_second.replace("Z", ".000000000Z")


def folded(
    status: LoopStatus, pod_uid: str, found: Findings, pods: Collection[str], pool: Pool | None, now: datetime
) -> LoopStatus:
    """`pods` are those whose logs can still be read, and so need their cursors."""
    reports, counts = [(min(time, now), report) for time, report in found.reports], status.reports
    cursors = [each for each in status.cursors if each.pod_uid in pods and each.pod_uid != pod_uid]
    marks = (mark for each in reports for mark in _marks(*each, pool))
    failed_ticks = (time for time, report in reports if report.event == "tick" and report.failed)
    return status.but(
        cursors=[*cursors, Cursor(pod_uid=pod_uid, after=found.after)],
        reports=ReportCounts(
            accepted=counts.accepted + len(reports),
            incomplete=counts.incomplete + sum(bool(report.missing) for _, report in reports),
            dropped=counts.dropped + found.dropped,
        ),
        last_report=times.latest(status.last_report, *(time for time, _ in reports)),
        failed_tick=times.latest(status.failed_tick, *failed_ticks),
        activity=tallies.added(status.activity, marks, now),
    )


def _marks(time: datetime, report: Report, pool: Pool | None) -> Iterator[Mark]:
    yield Mark("event", "", time)
    if report.to:
        kind = "delegation" if report.event == "spawn" else _EDGES.get(report.reason or "", "request")
        seat = pool.seats.get(report.to.lower()) if pool else None
        yield Mark(kind, f"seat:{seat.name}" if seat else f"loop:{report.to}", time)
    if report.card:
        yield Mark("card", f"card:{report.card}", time)
