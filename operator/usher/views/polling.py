"""Setting a Repository up to be polled, and saying how its polls go."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from usher.api import labels, polling, text, times
from usher.api.conditions import Condition
from usher.api.repository import RepositoryStatus
from usher.api.resources import POOLS, REPOSITORIES, ROLE_BINDINGS, ROLES, Json, Ref, Resource
from usher.api.triggers import PolledSpec
from usher.kube.client import ApiError
from usher.views.session import Problem, Session, without_none

_FOR_THE_ACCOUNT, _FOR_A_POLL = 30, 10  # seconds
_SERVICE_ACCOUNT = "system:serviceaccount:"


class Wanted(NamedTuple):
    """The flags of `usher repo add`. None leaves a field as it is."""

    label: str | None = None
    seat: str | None = None
    profile: str | None = None
    pool: str | None = None
    failed_checks: int | None = None
    reviews: int | None = None
    every: str | None = None


async def spec(session: Session, wanted: Wanted, old: Json | None) -> Json:
    """The fields to merge into the spec. Other triggers stay, as does the rest of this one's item."""
    rounds = without_none({"failedChecks": wanted.failed_checks, "reviews": wanted.reviews})
    found: Json = {"followUps": rounds or None, "pollEvery": wanted.every}
    item = without_none({"seat": wanted.seat, "profile": wanted.profile, "pool": wanted.pool})
    if wanted.label is None:
        if item:
            raise Problem(f"--{next(iter(item))} needs --label.")
        return found
    label, triggers = wanted.label.strip(), old["spec"].get("triggers", []) if old else []
    same: Json = next((each for each in triggers if each["label"].casefold() == label.casefold()), {})
    item = same.get("item", {}) | item
    if "seat" not in item:
        raise Problem("--label needs --seat.")
    pool = item.get("pool", labels.DEFAULT_POOL)
    item["seat"] = await session.spelling(pool, item["seat"])
    if wanted.profile and (raw := await session.get_if_allowed(POOLS, pool)):
        profiles = [each["name"] for each in raw["spec"].get("profiles", ())]
        if wanted.profile not in profiles:
            raise Problem(
                f'Pool "{pool}" has no profile "{wanted.profile}". It has {text.listing(profiles)}.'
            )
    others = [each for each in triggers if each is not same]
    return found | {"triggers": [*others, same | {"label": label, "item": item}]}


async def grant(session: Session, stored: Json) -> AsyncIterator[str]:
    """Let the controller read the Secret, if the Repository is polled. Yields any warnings."""
    if not PolledSpec.model_validate(stored["spec"]).polls:
        return
    name = Ref.of(stored).name
    status = await _wait(
        session, name, lambda seen: bool(seen.polling and seen.polling.account), _FOR_THE_ACCOUNT
    )
    if not (account := status.polling and status.polling.account):
        yield "No controller has answered, so it has no Role for polling. Run this again once one is up."
        return
    try:
        for resource, fields in _grants(stored, account):
            await _write(session, resource, stored, fields)
    except ApiError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        if not _is_polled(status):
            yield f"Someone who may write Roles must run this again, since you may not: {error}"
        return
    if not _is_polled(status := await _wait(session, name, _is_polled, _FOR_A_POLL)):
        told = _condition(status)
        yield f"{told.message if told else polling.NOT_YET} See `usher repo list`."


def _grants(stored: Json, account: str) -> list[tuple[Resource, Json]]:
    rule = {"apiGroups": [""], "resources": ["secrets"], "resourceNames": [stored["spec"]["secret"]]}
    subject = {"apiGroup": ROLES.group, "kind": "User", "name": account}
    if account.startswith(_SERVICE_ACCOUNT):
        namespace, _, name = account.removeprefix(_SERVICE_ACCOUNT).partition(":")
        subject = {"kind": "ServiceAccount", "namespace": namespace, "name": name}
    role = {"apiGroup": ROLES.group, "kind": ROLES.kind, "name": _role(stored).name}
    return [
        (ROLES, {"rules": [rule | {"verbs": ["get"]}]}),
        (ROLE_BINDINGS, {"roleRef": role, "subjects": [subject]}),
    ]


def _role(stored: Json) -> Ref:
    return Ref(Ref.of(stored).namespace, f"usher-poll-{Ref.of(stored).name}")


async def _write(session: Session, resource: Resource, stored: Json, fields: Json) -> None:
    """The Repository owns it, so that they go together."""
    ref, name = _role(stored), Ref.of(stored).name
    owner = REPOSITORIES.owner(name, stored["metadata"]["uid"])
    manifest = resource.manifest(ref, ownerReferences=[owner]) | fields
    found = await session.client.get(resource, ref)
    owners = (
        [(it["kind"], it["name"]) for it in found["metadata"].get("ownerReferences", ())] if found else []
    )
    if found is None:
        await session.client.create(resource, manifest)
    elif (REPOSITORIES.kind, name) in owners:
        await session.client.request("PUT", resource.path(*ref), manifest)
    elif not fields.items() <= found.items():
        raise Problem(
            f'{resource.kind} "{ref.name}" is not this Repository\'s. Remove it, and run this again.'
        )


async def _wait(
    session: Session, name: str, holds: Callable[[RepositoryStatus], bool], seconds: int
) -> RepositoryStatus:
    status = RepositoryStatus()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not holds(status := _status(await session.get(REPOSITORIES, name))):
                await asyncio.sleep(0.2)
    return status


def _status(raw: Json) -> RepositoryStatus:
    return RepositoryStatus.model_validate(raw.get("status", {}))


def _condition(status: RepositoryStatus) -> Condition | None:
    return next((each for each in status.conditions if each.type == polling.CONDITION), None)


def _is_polled(status: RepositoryStatus) -> bool:
    return bool((told := _condition(status)) and told.status == "True")


def row(raw: Json, outage: str | None, now: datetime) -> Json:
    """An idle poll writes nothing. But while Polling is true and a controller leads, polls are on time."""
    spec, status = raw["spec"], _status(raw)
    told, every = _condition(status), spec.get("pollEvery")
    last = status.polling.last_polled_at if status.polling else None
    if told is None or told.status == "True":
        polled, trouble = told and ("unknown" if outage else f"within {every}"), told and outage
    else:
        polled, trouble = (
            times.relative(last, now) or "never",
            told.message if told.status == "False" else None,
        )
    return {
        "labels": [each["label"] for each in spec.get("triggers", ())],
        "followUps": spec.get("followUps"),
        "pollEvery": every if told else None,
        "polled": polled,
        "lastPolledAt": last and times.format_time(last),
        "trouble": trouble,
    }
