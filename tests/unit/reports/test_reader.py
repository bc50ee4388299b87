"""Who is given a reading, and how many requests that takes."""

from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from tests.unit.world import NOW, pod, pool
from usher.guardian.logs import RunLogs
from usher.kube.client import ApiError
from usher.reports import logs
from usher.reports.reader import ReportReader

STARTED = {"containerStatuses": [{"name": "agent", "state": {"running": {"startedAt": NOW.isoformat()}}}]}
EARLY, LATE = "2027-01-08T11:00:01.000000000Z", "2027-01-08T11:00:05.000000000Z"


@dataclass(eq=False)
class Follower:
    after: str | None = ""
    fails: bool = False
    taken: list = field(default_factory=list)

    def cursor(self, _pod):
        return self.after

    def is_eager(self, _pod):
        return True

    async def take(self, _pod, reading):
        if self.fails:
            raise ApiError("refused")
        self.taken.append(reading)


class Cluster:
    """One running Pod, in place of the client, the Pods' mirror and the cache."""

    def __init__(self):
        self.pod, self.log, self.requests = pod(status=STARTED), f"{LATE} hello\n".encode(), 0
        self.client = self.pods = self.workloads = self
        self.reader = ReportReader(self, timedelta(seconds=15))

    def get(self, _ref):
        return self.pod

    def pool(self, _name):
        return pool(TC=1).pool

    async def fetch(self, *_, **__):
        self.requests += 1
        return self.log

    async def interval_passes(self):
        self.reader.pod_changed(None, self.pod)
        await self.reader.reconcile(self.pod.ref)


@pytest.fixture
def cluster():
    return Cluster()


async def test_one_request_serves_every_regular_follower_wherever_each_has_got_to(cluster):
    cluster.reader.regular += [Follower(LATE), Follower(EARLY), Follower(None)]
    await cluster.interval_passes()
    assert (cluster.requests, [len(each.taken) for each in cluster.reader.regular]) == (1, [1, 1, 0])


async def test_a_follower_is_given_no_reading_that_skips_lines_it_has_not_seen(cluster):
    cluster.reader.regular.append(Follower(LATE))
    cluster.reader.occasional.append(behind := Follower(EARLY))
    await cluster.interval_passes()
    assert behind.taken == []


async def test_a_reading_that_is_cut_short_serves_only_its_asker(cluster):
    cluster.log = b"x" * logs.MOST_BYTES
    cluster.reader.regular += [Follower(EARLY), Follower(LATE)]
    await cluster.interval_passes()
    assert [[each.after for each in one.taken] for one in cluster.reader.regular] == [[EARLY], [LATE]]


async def test_one_followers_failure_is_not_anothers(cluster):
    cluster.reader.regular.append(Follower(fails=True))
    asker = Follower()
    assert await cluster.reader.read(cluster.pod, asker) == [asker]


async def test_a_patrol_asks_for_a_log_only_if_nobody_has_since_the_last_one(cluster):
    guardian = RunLogs(cluster, cluster.reader)
    cluster.reader.regular.append(Follower())
    cluster.reader.occasional.append(guardian)
    await cluster.interval_passes()

    await guardian.catch_up([cluster.pod])
    assert (cluster.requests, guardian.of(cluster.pod).after) == (1, LATE)
    await guardian.catch_up([cluster.pod])
    assert cluster.requests == 2
