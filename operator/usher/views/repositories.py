"""Listing, adding and removing repositories."""

import asyncio
import base64
import contextlib
from collections.abc import AsyncIterator
from functools import partial

from usher.api import address, text, times
from usher.api.address import Address
from usher.api.item import FINAL
from usher.api.repository import Forge, RepositoryStatus
from usher.api.resources import ITEMS, REPOSITORIES, SECRETS, Json, Ref
from usher.forges import hosts
from usher.git import remotes
from usher.git.program import Git, GitError
from usher.kube.client import NotFound
from usher.views import items, leader, polling, remote
from usher.views.session import Problem, Session, without_none
from usher.workspace.credentials import Credential
from usher.workspace.errors import step
from usher.workspace.origin import Origin

_PUBLIC = (
    "It is public, so anyone can read its checkpoints, uncommitted files included. "
    "--checkpoint-every 0s turns them off."
)
_FOR_THE_CONTROLLER = 5  # seconds


async def listing(session: Session, everywhere: bool = False) -> list[Json]:
    found, now = await session.list(REPOSITORIES, everywhere), times.now()
    outage = (
        await leader.outage(session, now) if any("polling" in it.get("status", ()) for it in found) else None
    )
    return [_row(each) | polling.row(each, outage, now) for each in found]


def _row(raw: Json) -> Json:
    spec, status = raw["spec"], raw.get("status", {})
    ready = next((each["status"] for each in status.get("conditions", ()) if each["type"] == "Ready"), None)
    return Ref.of(raw)._asdict() | {
        "url": spec["url"],
        "forge": status.get("forge", {}).get("type"),
        "secret": spec.get("secret"),
        "prefix": spec.get("branchPrefix"),
        "ready": ready,
    }


async def remove(session: Session, name: str, force: bool = False) -> None:
    raw = await session.get(REPOSITORIES, name)
    users = [
        Ref.of(each).name
        for each in await session.list(ITEMS)
        if each["spec"].get("repository", {}).get("name") == name and items.phase_of(each) not in FINAL
    ]
    if users and not force:
        raise Problem(f"Unfinished items use it: {text.listing(users, 5)}. Let them end, or use --force.")
    await session.client.delete(REPOSITORIES, Ref.of(raw), uid=raw["metadata"]["uid"])


async def add(
    session: Session,
    name: str,
    where: Address,
    spec: Json,
    given: dict[str, bytes],
    check: bool,
    read_only: bool,
    polls: polling.Wanted,
) -> AsyncIterator[str]:
    """`given` is the credential. Yields what was done as soon as it is stored, and then any warnings."""
    secret = spec.get("secret")
    if given and secret:
        raise Problem("Give the credential, or the --secret that has it, not both.")

    ref = session.ref(REPOSITORIES, name)
    old = await session.client.get(REPOSITORIES, ref)
    if old and not (given or secret) and (secret := old["spec"].get("secret")) and _host(old) != where.host:
        raise Problem(f"The credential of {name} is for {_host(old)}. Give one for {where.host}.")
    wanted = spec | {"secret": name if given else secret} | await polling.spec(session, polls, old)
    spec = without_none(wanted)
    await _store(session, ref, spec, old, dryRun="All")
    if given:
        await _require_own_secret(session, ref)
    login = remote.credential(given or await remote.stored(session, secret), where)

    notes = []
    if check:
        pushes = bool(login.values) and not read_only
        notes = await remote.using(where, _likely_forge(where, login, old), login, partial(_try_git, pushes))
    stored = await _store(session, ref, spec, old)
    if given:
        await _store_secret(session, stored, login)
    yield f"{name} {'changed' if old else 'added'}"

    async for line in polling.grant(session, stored):
        yield line
    if not (status := await _status(session, stored)):
        yield "The controller has not seen it yet, so its forge was not tried. See `usher doctor`."
    if not login.values:
        notes.append("It has no credential, so it serves only items with `deliver: None`.")
    elif status and not (status.forge and login.opens_api):
        lacks = "It has no token" if status.forge else f"{where.host} is not among the chart's forges"
        notes.append(f"{lacks}, so it can have no pull requests. Its items need `deliver: Branch`.")
    elif status and check and not read_only:
        notes += await remote.using(where, status.forge, login, _try_api)
    for line in dict.fromkeys(notes):
        yield line


def _host(raw: Json) -> str:
    return address.parse(raw["spec"]["url"]).host


def _likely_forge(where: Address, login: Credential, old: Json | None) -> Forge | None:
    """Only the controller knows the chart's forges, and an App needs an API before git can be tried."""
    known = RepositoryStatus.model_validate(old.get("status", {})).forge if old else None
    web = f"https://{where.host}" if where.is_ssh else where.origin
    enterprise = [hosts.github(f"{web}/api/v3", where.host)] if login.is_app else []
    return hosts.find([known] if known else [], where.host, where.web_port) or hosts.find(
        enterprise, where.host
    )


def _try_git(pushes: bool, origin: Origin, git: Git) -> list[str]:
    with step("The repository cannot be read (if only the cluster can reach it, use --no-check)"):
        heads = remotes.refs(origin.reach(git), origin.url, "--heads")
    if pushes:
        with step("The credential cannot push (if runs will only read, use --read-only)"):
            origin.try_pushing(origin.reach(git))
    notes = [] if heads else ["It is empty. Push a first commit before an item uses it."]
    if pushes and not origin.address.is_ssh:
        with contextlib.suppress(GitError):
            remotes.refs(git, origin.url, "--heads")
            notes.append(_PUBLIC)
    return notes


def _try_api(origin: Origin, git: Git) -> list[str]:
    with step("It is stored, but it can have no pull requests until it is added with another token"):
        project = origin.ask(lambda forge, repository: forge.project(repository))
    return [_PUBLIC] if project.public else []


async def _store(session: Session, ref: Ref, spec: Json, old: Json | None, **query: str) -> Json:
    if old is None:
        return await session.client.create(REPOSITORIES, REPOSITORIES.manifest(ref) | {"spec": spec}, **query)
    options = {"query": query, "content_type": "application/merge-patch+json"}
    return await session.client.request("PATCH", REPOSITORIES.path(*ref), {"spec": spec}, **options)


async def _require_own_secret(session: Session, ref: Ref) -> None:
    """One that an earlier Repository of this name left is about to be collected."""
    found = await session.client.get(SECRETS, ref)
    owners = found["metadata"].get("ownerReferences", ()) if found else ()
    if found and (REPOSITORIES.kind, ref.name) not in ((each["kind"], each["name"]) for each in owners):
        raise Problem(
            f'There is a Secret "{ref.name}" already. Use it with --secret, or choose another name.'
        )


async def _store_secret(session: Session, repository: Json, login: Credential) -> None:
    """The Repository owns it, so that they go together."""
    ref = Ref.of(repository)
    owner = REPOSITORIES.owner(ref.name, repository["metadata"]["uid"])
    data = {key: base64.b64encode(value.encode()).decode() for key, value in login.values.items()}
    manifest = SECRETS.manifest(ref, ownerReferences=[owner]) | {"data": data}
    try:
        await session.client.request("PUT", SECRETS.path(*ref), manifest)
    except NotFound:
        await session.client.create(SECRETS, manifest)


async def _status(session: Session, stored: Json) -> RepositoryStatus | None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_FOR_THE_CONTROLLER):
            while True:
                raw = await session.get(REPOSITORIES, Ref.of(stored).name)
                status = RepositoryStatus.model_validate(raw.get("status", {}))
                if status.observed_generation == raw["metadata"]["generation"]:
                    return status
                await asyncio.sleep(0.1)
    return None
