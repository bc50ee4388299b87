"""Replays changes to pools, Jobs and Pods, and judges each launch by the first two promises."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from tests.rig.kubelet import has_ended


@dataclass
class Launch:
    pool: str
    seat: str
    item: str
    at: datetime  # When we heard of it, so never before it happened.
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


class Ledger:
    """Counts Usher's own attempts only. `peak` is keyed by pool, and by (pool, seat)."""

    def __init__(self):
        self.launches = []
        self.peak = Counter()
        self.violations = []
        self._pools = {}
        self._by_job = {}
        self._active = {}
        self._jobs_of_attempt = defaultdict(set)

    def record(self, change, obj, at):
        gone = change == "DELETED"
        if obj["kind"] == "SeatPool":
            self._pools[obj["metadata"]["name"]] = obj["spec"]
        elif "usher.dev/item" not in obj["metadata"].get("labels", {}):
            return
        elif obj["kind"] == "Job":
            self._record_job(obj, gone, at)
        else:
            self._record_pod(obj, gone)

    def _record_job(self, job, gone, at):
        metadata = job["metadata"]
        if metadata["uid"] not in self._by_job and not job["spec"].get("suspend"):
            self._launch(metadata, at)
        if launch := self._by_job.get(metadata["uid"]):
            conditions = {each["type"] for each in job["status"].get("conditions", [])}
            launch.job_is_over = gone or "deletionTimestamp" in metadata or "Failed" in conditions

    def _record_pod(self, pod, gone):
        job_uid = pod["metadata"]["labels"].get("batch.kubernetes.io/controller-uid")
        if launch := self._by_job.get(job_uid):
            if launch.pods and pod["metadata"]["uid"] not in launch.pods:
                self.violations.append(f"An attempt of {launch.item} got a second Pod.")
            launch.pods[pod["metadata"]["uid"]] = not (gone or has_ended(pod))
            self._active[job_uid] = launch

    def _launch(self, metadata, at):
        labels = metadata["labels"]
        pool, seat = labels.get("usher.dev/pool", "default"), labels["usher.dev/seat"].upper()
        launch = Launch(pool, seat, labels["usher.dev/item"], at)
        self.launches.append(launch)
        self._active = {uid: each for uid, each in self._active.items() if each.holds_slot}
        self._active[metadata["uid"]] = self._by_job[metadata["uid"]] = launch

        # A Job is named for its attempt.
        jobs = self._jobs_of_attempt[metadata["namespace"], metadata["name"]]
        jobs.add(metadata["uid"])
        if len(jobs) > 1:
            self.violations.append(f"Job {metadata['name']} was launched twice.")

        in_pool = [each.seat for each in self._active.values() if each.pool == pool]
        if spec := self._pools.get(pool):  # Unknown only for a launch from before we watched.
            self._count(launch, pool, len(in_pool), spec["limit"])
            self._count(launch, (pool, seat), in_pool.count(seat), cap_of(spec, seat))

    def _count(self, launch, key, runs, most):
        self.peak[key] = max(self.peak[key], runs)
        if runs > most:
            self.violations.append(f"Launching {launch.item} took {key} to {runs} runs of {most}.")
