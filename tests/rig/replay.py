"""Replays changes to pools, items, Jobs and Pods, and judges each launch by Usher's promises."""

from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from tests.rig.kubelet import has_ended
from tests.rig.terms import Terms

# Bounds the memory of a soak, whose items are gone within a few hundred launches.
REMEMBERED = 5000


@dataclass
class Launch:
    pool: str
    seat: str
    item: str
    job_uid: str
    attempt: tuple
    at: datetime  # When we heard of it, so never before it happened.
    cap: Decimal | None
    completed: bool = False
    suspended: bool = False
    job_is_over: bool = False
    pods: dict = field(default_factory=dict)  # uid: whether it is live

    @property
    def holds_slot(self):
        return any(self.pods.values()) if self.pods else not self.job_is_over


def cap_of(pool, seat):
    cap = next((each["cap"] for each in pool["seats"] if each["name"].upper() == seat), 0)
    if (gate := pool.get("releaseGate")) is None:
        return cap
    ceilings = {name.upper(): ceiling for name, ceiling in gate.get("seats", {}).items()}
    return min(cap, ceilings.get(seat, gate.get("default", 4)))


def _cap(job):
    env = (it for each in job["spec"]["template"]["spec"]["containers"] for it in each.get("env", ()))
    return next((Decimal(each["value"]) for each in env if each["name"] == "USHER_MAX_COST"), None)


class Replay:
    """Counts Usher's own attempts only. `peak` is keyed by pool, and by (pool, seat)."""

    def __init__(self):
        self.launches = deque()  # the latest
        self.total = 0
        self.peak = Counter()
        self.violations = []
        self._pools = {}
        self._by_job = {}
        self._active = {}
        self._starts = Counter()
        self._terms = Terms()

    def record(self, change, obj, at):
        gone = change == "DELETED"
        if obj["kind"] == "SeatPool":
            self._pools[obj["metadata"]["name"]] = obj["spec"]
        elif obj["kind"] == "HarnessQueueItem":
            self._terms.record(obj, gone)
        elif "usher.dev/item" not in obj["metadata"].get("labels", {}):
            return
        elif obj["kind"] == "Job":
            self._record_job(obj, gone, at)
        else:
            self._record_pod(obj, gone)

    def _record_job(self, job, gone, at):
        metadata, spec = job["metadata"], job["spec"]
        suspended = spec.get("suspend", False) or spec.get("parallelism") == 0  # either way it gets no Pod
        if not suspended and not self._launch_of(metadata["uid"]):
            self._launch(metadata, _cap(job), at)
        if launch := self._launch_of(metadata["uid"]):
            if launch.suspended and not suspended:
                self.violations.append(f"Job {metadata['name']} was released twice.")
            launch.suspended = suspended
            conditions = {each["type"] for each in job["status"].get("conditions", [])}
            finished = bool(conditions & {"Complete", "Failed"})
            launch.completed = "Complete" in conditions
            launch.job_is_over = gone or finished or "deletionTimestamp" in metadata

    def _record_pod(self, pod, gone):
        job_uid = pod["metadata"]["labels"].get("batch.kubernetes.io/controller-uid")
        if launch := self._launch_of(job_uid):
            if launch.pods and pod["metadata"]["uid"] not in launch.pods:
                self.violations.append(f"An attempt of {launch.item} got a second Pod.")
            launch.pods[pod["metadata"]["uid"]] = not (gone or has_ended(pod))
            self._active[job_uid] = launch

    def _launch_of(self, job_uid):
        return self._by_job.get(job_uid) or self._active.get(job_uid)

    def _launch(self, metadata, cap, at):
        labels = metadata["labels"]
        pool, seat = labels.get("usher.dev/pool", "default"), labels["usher.dev/seat"].upper()
        item = labels["usher.dev/item"]
        attempt = (metadata["namespace"], item, *map(labels.get, ("usher.dev/item-uid", "usher.dev/attempt")))
        launch = Launch(pool, seat, item, metadata["uid"], attempt, at, cap)
        self._remember(launch)
        self._active = {uid: each for uid, each in self._active.items() if each.holds_slot}
        self._active[launch.job_uid] = launch
        if self._starts[attempt] > 1:
            self.violations.append(f"Job {metadata['name']} was launched twice.")

        in_pool = [each.seat for each in self._active.values() if each.pool == pool]
        if spec := self._pools.get(pool):  # Unknown only for a launch from before we watched.
            self._count(launch, pool, len(in_pool), spec["limit"])
            self._count(launch, (pool, seat), in_pool.count(seat), cap_of(spec, seat))
            others = [each for each in self._active.values() if each is not launch]
            self.violations += self._terms.broken_by(launch, others, spec)

    def _remember(self, launch):
        self.total += 1
        self.launches.append(launch)
        self._by_job[launch.job_uid] = launch
        self._starts[launch.attempt] += 1
        if len(self.launches) > REMEMBERED:
            oldest = self.launches.popleft()
            del self._by_job[oldest.job_uid], self._starts[oldest.attempt]

    def _count(self, launch, key, runs, most):
        self.peak[key] = max(self.peak[key], runs)
        if runs > most:
            self.violations.append(f"Launching {launch.item} took {key} to {runs} runs of {most}.")
