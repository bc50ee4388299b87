"""The Repositories: their status, and what an attempt needs to know of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError

from usher.api import address, delivery, polling, times
from usher.api.conditions import with_condition
from usher.api.reasons import Reason
from usher.api.repository import Deliver, Forge, RepositorySpec, RepositoryStatus, RepositoryUse
from usher.api.resources import Json, Ref
from usher.api.schema import explain
from usher.api.triggers import PolledSpec
from usher.forges import hosts
from usher.kube.mirror import Mirror, Record, identity
from usher.kube.work import WorkQueue
from usher.runs import repository
from usher.runs.repository import Source
from usher.state.records import Item


@dataclass(frozen=True, slots=True)
class Repository(Record):
    generation: int
    spec: PolledSpec | None
    invalid: str | None
    status: RepositoryStatus


def record(raw: Json, old: Repository | None) -> Repository:
    try:
        spec, invalid = PolledSpec.model_validate(raw["spec"]), None
        address.parse(raw["spec"]["url"])
    except ValueError as error:
        spec, invalid = None, explain(error) if isinstance(error, ValidationError) else f"url: {error}"
    status = RepositoryStatus.model_validate(raw.get("status", {}))
    return Repository(*identity(raw), raw["metadata"]["generation"], spec, invalid, status)


def forge_of(spec: RepositorySpec, forges: Sequence[Forge]) -> Forge | None:
    where = address.parse(spec.url)
    return hosts.find(forges, where.host, where.web_port)


def status_of(found: Repository, forges: Sequence[Forge], now: datetime) -> RepositoryStatus:
    forge = forge_of(found.spec, forges) if found.spec else None
    conditions = with_condition(found.status.conditions, "Ready", *_readiness(found, forge), now)
    if not (found.spec and found.spec.polls):
        conditions = [each for each in conditions if each.type != polling.CONDITION]
    return found.status.but(observed_generation=found.generation, conditions=conditions, forge=forge)


def _readiness(found: Repository, forge: Forge | None) -> tuple[bool | None, str, str]:
    if found.spec is None:
        return False, Reason.REPOSITORY_INVALID, f"The spec cannot be understood: {found.invalid}."
    if found.spec.polls:
        polls = next((each for each in found.status.conditions if each.type == polling.CONDITION), None)
        if polls is None or polls.status == "Unknown":
            return None, Reason.NOT_POLLED, polling.NOT_YET
        if polls.reason in polling.NOT_SET_UP:
            return False, polls.reason, polls.message
    if forge:
        return True, Reason.VALID, f"Its pull requests are on {forge.type}, at {forge.api_url}."
    return True, Reason.VALID, "Its host is not among the chart's forges, so it can have no pull requests."


class RepositoryReconciler:
    def __init__(self, repositories: Mirror[Repository], forges: Sequence[Forge], container: Json) -> None:
        self.work = WorkQueue("repositories", self.reconcile, workers=1)
        self.repositories, self._forges, self._container = repositories, forges, container
        self._default_branches: dict[Ref, str] = {}  # until the status has them

    def get(self, item: Item) -> Repository | None:
        use = item.repository
        return self.repositories.get(Ref(item.ref.namespace, use.name)) if use else None

    def branch(self, item: Item) -> str | None:
        """The branch that it will push to."""
        found, use = self.get(item), item.repository
        if not (found and found.spec and use) or use.deliver == Deliver.NONE:
            return None
        return repository.branch_of(item.ref, item.uid, item.loop, use, found.spec)

    def source(self, item: Item, use: RepositoryUse) -> Source | None:
        if (found := self.get(item)) is None or (spec := found.spec) is None:
            return None
        refs = delivery.checkpoint_refs(item.ref, item.uid)
        return Source(
            use,
            spec,
            forge_of(spec, self._forges),
            found.status.default_branch,
            repository.branch_of(item.ref, item.uid, item.loop, use, spec),
            refs,
            repository.resume_of(refs, use, item.status),
            self._container,
        )

    def checked_out(self, item: Item, base: str) -> None:
        found = self.get(item)
        if found and item.repository and not item.repository.base and base != found.status.default_branch:
            self._default_branches[found.ref] = base
            self.work.add(found.ref)

    async def reconcile(self, ref: Ref) -> None:
        default = self._default_branches.pop(ref, None)
        if found := self.repositories.get(ref):
            status = status_of(found, self._forges, times.now())
            status = status.but(default_branch=default or status.default_branch)
            if status != found.status:
                await self.repositories.put_status(found, status.dump())
