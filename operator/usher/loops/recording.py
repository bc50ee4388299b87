"""Takes the starts and the ends of a Loop's runs into its status. Pure."""

from collections.abc import Sequence
from datetime import datetime

from usher.api import text, times
from usher.api.loop import LoopStatus, Result
from usher.loops.progress import Progress
from usher.loops.records import CronJob

RECENT = 10


def runs(
    old: LoopStatus, seen: Progress, cron_job: CronJob | None, now: datetime
) -> tuple[LoopStatus, list[Result]]:
    """Also returns the results that are new."""
    # A ping is dated by its sender's clock.
    pings = [each.but(time=min(each.time, now)) for each in old.pings]
    pruned = _pruned_success(old, seen, cron_job) if cron_job else []
    starts = [*seen.starts, *(min(each, now) for each in old.start_pings)]
    starts += [each.time for each in (*pruned, *pings)] + _new_fire(old, seen, cron_job)
    # What a node's clock has dated far ahead must wait, or the status would be repaired without end.
    starts = [each for each in starts if not times.ahead(each, now)]
    ends = [each for each in (*seen.results, *pruned, *pings) if not times.ahead(each.time, now)]
    new = _unseen(ends, old.recent)
    recent = sorted([*old.recent, *new], key=_order)[-RECENT:]
    begun = filter(None, (old.unfinished_since, *starts))
    status = old.but(
        pings=[],
        start_pings=[],
        recent=recent,
        last_run=times.latest(old.last_run, *starts),
        last_success=times.latest(old.last_success, *(each.time for each in ends if each.succeeded)),
        unfinished_since=times.earliest(*(each for each in begun if not recent or each > recent[-1].time)),
    )
    return status, new


def _pruned_success(old: LoopStatus, seen: Progress, cron_job: CronJob) -> list[Result]:
    """A CronJob that keeps no successful Jobs still dates its last success, which must clear Failing."""
    known = times.latest(old.last_success, *(each.time for each in seen.results if each.succeeded))
    if (time := cron_job.last_success) and (known is None or time > known):
        return [Result(name=f"{cron_job.ref.name}@{times.format_time(time)}", time=time, succeeded=True)]
    return []


def _unseen(found: Sequence[Result], recent: Sequence[Result]) -> list[Result]:
    """Seeing a result again, or no longer, changes nothing. A Job made by hand may reuse a name."""
    known = set(map(_order, recent))
    floor = _order(recent[0]) if len(recent) == RECENT else None
    return [each for each in found if _order(each) not in known and not (floor and _order(each) < floor)]


def _order(result: Result) -> tuple[datetime, str, bool]:
    """Times are whole seconds, and a failed Job can be made again and succeed within one."""
    return result.time, result.name, result.succeeded


def _new_fire(old: LoopStatus, seen: Progress, cron_job: CronJob | None) -> list[datetime]:
    """A CronJob's fire counts as a start, as its Job may have gone, unless that Job still waits."""
    fire = cron_job.last_fire if cron_job else None
    if fire is None or fire == old.last_fire:
        return []
    return [] if any(each.created >= fire and not each.started for each in seen.unfinished) else [fire]


def obstacle(old: LoopStatus, last_run: datetime | None, seen: Progress, refusal: str | None) -> str | None:
    """It is kept until a run starts, because the run that met it may be replaced, requeued or missed."""
    blocked = (each for each in reversed(seen.unfinished) if each.blocked)
    fresh = next((each.words for each in blocked if not last_run or each.created >= last_run), None)
    words = refusal or fresh or (old.obstacle if last_run == old.last_run else None)
    return words and text.clip(words, 768)
