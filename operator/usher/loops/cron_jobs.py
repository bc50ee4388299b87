"""Reads the Jobs of judged CronJobs. They have no label to watch them by, so it lists them when in doubt."""

from datetime import datetime, timedelta
from typing import NamedTuple

from usher.api import labels, times
from usher.api.resources import JOBS, PODS, Json, Ref
from usher.loops import health, progress, timing
from usher.loops.cron import Schedule
from usher.loops.progress import Progress, Unfinished
from usher.loops.records import CronJob, Loop
from usher.state import builtin
from usher.state.builtin import Pod
from usher.state.cache import Cache

_MOST_FOLLOWED = 10  # under Allow, Jobs that cannot start pile up without end
_TO_MAKE_A_JOB = timedelta(seconds=10)


class _Reading(NamedTuple):
    of: tuple[str, int]  # the CronJob's UID and version
    time: datetime
    progress: Progress


class JobReader:
    def __init__(self, cache: Cache) -> None:
        self._client, self._warning = cache.client, cache.obstacle
        self._readings: dict[Ref, _Reading] = {}  # by Loop

    def forget(self, loop: Ref) -> None:
        self._readings.pop(loop, None)

    async def read(self, loop: Loop, cron_job: CronJob) -> tuple[Progress, datetime | None]:
        """Also says when to read again, should the CronJob not change."""
        last, now, version = self._readings.get(loop.ref), times.now(), (cron_job.uid, cron_job.version)
        overdue = _overdue_at(loop, cron_job, timing.of(loop, cron_job).schedule)
        if not last or last.of != version or ((due := _due(last, loop, cron_job, overdue)) and due <= now):
            found = await self._progress(cron_job)
            if overdue and overdue <= now and not found.unfinished and (cause := self._warning(cron_job.uid)):
                refused = Unfinished(overdue, f"Its CronJob cannot make a Job: {cause.message}", blocked=True)
                found = found._replace(unfinished=[refused])
            last = self._readings[loop.ref] = _Reading(version, now, found)
        return last.progress, _due(last, loop, cron_job, overdue)

    async def _progress(self, cron_job: CronJob) -> Progress:
        not_attempts = f"!{labels.ITEM}"  # of which the namespace may hold thousands
        jobs = [
            raw
            async for page in self._client.pages(JOBS, cron_job.ref.namespace, labelSelector=not_attempts)
            for raw in page["items"]
            if any(each["uid"] == cron_job.uid for each in raw["metadata"].get("ownerReferences", ()))
        ]
        jobs.sort(key=lambda each: each["metadata"]["creationTimestamp"])
        ended = [each for each in jobs if progress.job_result(each)]
        going = [each for each in jobs if not progress.job_result(each)][-_MOST_FOLLOWED:]
        pods = await self._pods(cron_job.ref.namespace, going) if going else []
        uids = [each["metadata"]["uid"] for each in going] + [each.uid for each in pods]
        warnings = {uid: cause for uid in uids if (cause := self._warning(uid))}
        return progress.of_jobs(ended + going, pods, warnings)

    async def _pods(self, namespace: str, jobs: list[Json]) -> list[Pod]:
        selector = f"{labels.JOB_UID} in ({','.join(each['metadata']['uid'] for each in jobs)})"
        return [
            builtin.pod(each, None)
            for each in await self._client.list(PODS, namespace, labelSelector=selector)
        ]


def _overdue_at(loop: Loop, cron_job: CronJob, schedule: Schedule | None) -> datetime | None:
    """When the CronJob should have made its next Job."""
    since = times.latest(cron_job.last_fire, loop.status.judged_since) or loop.created
    fire = next(schedule.after(since), None) if schedule and not cron_job.suspended else None
    return fire + _TO_MAKE_A_JOB if fire else None


def _due(last: _Reading, loop: Loop, cron_job: CronJob, overdue: datetime | None) -> datetime | None:
    """A CronJob does not change when a Pod starts, nor when a Job that was made by hand starts or fails."""
    if loop.off or cron_job.suspended:
        return None
    doubts = [each.created for each in last.progress.unfinished if not each.started]
    if loop.status.state in health.TROUBLE:
        doubts += [each.last_transition_time for each in loop.status.conditions if each.type == "Healthy"]
    if overdue and overdue <= last.time:
        doubts, overdue = [*doubts, overdue], None
    return times.earliest(overdue, timing.next_try(max(doubts), last.time) if doubts else None)
