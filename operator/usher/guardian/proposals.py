"""From unhealthy runs to proposals, each made once an hour. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from usher.api.item import Health
from usher.api.resources import Ref
from usher.api.schema import Model, Time
from usher.guardian import health
from usher.guardian.health import Diagnosis, Failure

MOST_RUNS = 25
MOST_PROPOSALS = 100
HOUR = timedelta(hours=1)

Kind = Literal["Cleanup", "Diagnose"]


class Memo(Model):
    kind: Kind
    time: Time
    live: bool  # one that was only shown does not keep a later one from being filed


@dataclass(frozen=True)
class Proposal:
    group: str  # "cause DIGEST" or "seat NAME"
    kind: Kind
    runs: Sequence[Ref]
    cut: int

    @property
    def text(self) -> str:
        found = "infected" if self.kind == "Cleanup" else "stalled"
        more = f", and {self.cut} more" if self.cut else ""
        return f"{self.kind}: {found} runs of {self.group}: {', '.join(map(str, self.runs))}{more}."


@dataclass
class Batch:
    memory: dict[str, Memo]
    new: list[Proposal] = field(default_factory=list)
    repeated: list[Proposal] = field(default_factory=list)  # suppressed, having been made within the hour
    cut: int = 0


def groups(diagnoses: Sequence[Diagnosis], failures: Sequence[Failure]) -> list[Proposal]:
    infected, stalled = defaultdict[str, set[Ref]](set), defaultdict[str, set[Ref]](set)
    for run, found, _ in diagnoses:
        if found in (Health.INFECTED, Health.STALLED):
            group = f"cause {run.trail.cause}" if run.trail.cause else f"seat {run.seat}"
            (infected if found == Health.INFECTED else stalled)[group].add(run.item)
    shared = health.sharers((each.run for each in diagnoses), failures)
    for failure in failures:
        if len(shared[failure.cause]) >= health.SHARED_BY:
            infected[f"cause {failure.cause}"].add(failure.item)
    cleanups = [_proposal(group, "Cleanup", infected[group]) for group in sorted(infected)]
    only_stalled = sorted(stalled.keys() - infected.keys())
    return cleanups + [_proposal(group, "Diagnose", stalled[group]) for group in only_stalled]


def _proposal(group: str, kind: Kind, runs: set[Ref]) -> Proposal:
    return Proposal(group, kind, sorted(runs)[:MOST_RUNS], max(0, len(runs) - MOST_RUNS))


def propose(candidates: Iterable[Proposal], memory: Mapping[str, Memo], live: bool, now: datetime) -> Batch:
    result = Batch({group: memo for group, memo in memory.items() if abs(now - memo.time) < HOUR})
    for each in candidates:
        memo = result.memory.get(each.group)
        escalates = memo and (memo.kind, each.kind) == ("Diagnose", "Cleanup")
        if memo and not escalates and (memo.live or not live):
            result.repeated.append(each)
        elif len(result.new) < MOST_PROPOSALS:
            result.new.append(each)
            result.memory[each.group] = Memo(kind=each.kind, time=now, live=live)
        else:
            result.cut += 1
    return result
