"""One Loop through time. Its status is stored and read back at each step, so every step follows a restart."""

from datetime import datetime

from tests.unit.world import item, pool, raw
from usher.loops import asks, firing, progress, records
from usher.loops.firing import Fate
from usher.loops.status import Review, Surroundings


def at(text):
    return datetime.fromisoformat(text if text.endswith("Z") else f"{text}Z")


def run(start, phase="Succeeded", name=None):
    status = {
        "phase": phase,
        "reason": "Completed" if phase == "Succeeded" else "NonZeroExit",
        "startedAt": f"{start}Z",
    }
    status |= {} if phase == "Running" else {"finishedAt": f"{start}Z"}
    return item(name=name, status=status, meta={"creationTimestamp": f"{start}Z"})


class Story:
    def __init__(self, created="2027-01-01T00:00", name="triage", **spec):
        self.spec = ({"item": {"seat": "tc"}} if "schedule" in spec else {}) | spec
        self.name, self.created, self.status = name, f"{created}Z", {}
        self.queued, self.requests, self.generation = [], {}, 1

    @property
    def raw(self):
        meta = {"creationTimestamp": self.created, "generation": self.generation}
        return raw(self.name, meta=meta, spec=self.spec, status=self.status)

    def check(self, when, *items, jobs=(), pods=(), warnings=None, **around):
        now = at(when) if isinstance(when, str) else when
        loop = records.loop(self.raw, None, now)
        fire = None if "refusal" in around else firing.due(loop, items, now)
        if fire and fire.fate is Fate.QUEUE:
            self.queued.append(fire.time)
        seen = progress.of_jobs(jobs, pods, warnings or {}) if jobs else progress.of_items(items)
        outcome = Review(loop, Surroundings(pool(OP=1, TC=1).pool, seen, fire, **around), now)
        self.status, self.wake_at = outcome.status.but(unfiled=[]).dump(), outcome.wake_at
        self.requests |= dict(asks.notice(loop, each) for each in outcome.status.unfiled)
        return outcome.status

    def filed(self, source):
        return [each for each in self.requests.values() if each.source == source]
