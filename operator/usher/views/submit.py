"""Queueing an item."""

import re

from pydantic import ValidationError

from usher.api import item_env, money, text
from usher.api.item import DEFAULT_PROFILE, EnvVar
from usher.api.pool import Profile
from usher.api.repository import Deliver
from usher.api.resources import ITEMS, POOLS, REPOSITORIES, Json
from usher.views.session import Problem, Session, without_none
from usher.workspace import branches
from usher.workspace.errors import Failure

Pairs = list[str] | None  # each NAME=VALUE, as the user typed it


def given(flags: Json, env: Pairs) -> Json:
    """The part of a spec that the flags give. None leaves a field out."""
    # Doubled, because Kubernetes would expand $(NAME) in a value that the user's shell has finished with.
    variables = [
        {"name": each, "value": value.replace("$", "$$")} for each, value in pairs("--env", env).items()
    ]
    spec = flags | {"env": variables or None, "repository": without_none(flags["repository"]) or None}
    spec |= {each: list(dict.fromkeys(spec.get(each) or ())) or None for each in ("after", "locks")}
    if (amount := flags.get("maxCost")) is not None:
        try:
            money.parse_amount(amount)
        except ValueError as error:
            raise Problem(f"--max-cost: {error}.") from None
    return without_none(spec)


async def item(session: Session, spec: Json, name: str | None, labels: Pairs, dry_run: bool = False) -> Json:
    """Check the spec's seat, variables and repository, and return the item as stored."""
    spec = spec | {"seat": await session.spelling(spec["pool"], spec["seat"])}
    await check_env(session, spec)
    if use := spec.get("repository"):
        await check_repository(session, use)
    name = name or f"{stem(spec['input']) or 'item'}-{session.mark()[:6]}"
    created = await session.create(ITEMS, name, spec, dry_run, labels=pairs("--label", labels))
    created["metadata"].pop("managedFields", None)
    return created


async def check_env(session: Session, spec: Json) -> None:
    if not (env := variables(spec)) or not (pool := await session.get_if_allowed(POOLS, spec["pool"])):
        return
    for each in pool["spec"].get("profiles", ()):
        chosen = each["name"] == spec.get("profile", DEFAULT_PROFILE)
        if chosen and (refusal := item_env.refusal(env, Profile.model_validate(each))):
            raise Problem(refusal)


def variables(spec: Json) -> tuple[item_env.Variable, ...]:
    """Those that a profile has a say in."""
    env = () if "template" in spec else spec.get("env", ())
    try:
        return item_env.variables(map(EnvVar.model_validate, env))
    except ValidationError:
        return ()  # the API server names the mistake


async def check_repository(session: Session, use: Json) -> None:
    if "name" not in use:
        raise Problem(f"--{next(iter(use))} needs --repo.")
    found = await session.get_if_allowed(REPOSITORIES, use["name"])
    if found and use.get("branch") and use.get("deliver") != Deliver.NONE:
        default = found.get("status", {}).get("defaultBranch")
        try:
            branches.check(use["branch"], found["spec"].get("branchPrefix", ""), use.get("base"), default)
        except Failure as failure:
            raise Problem(str(failure)) from None


async def check_profile(session: Session, pool: str, profile: str) -> None:
    if found := await session.get_if_allowed(POOLS, pool):
        names = [each["name"] for each in found["spec"].get("profiles", ())]
        if profile not in names:
            raise Problem(f'Pool "{pool}" has no profile "{profile}". It has {text.listing(names, most=64)}.')


async def profile_warning(session: Session, spec: Json) -> str | None:
    """One item is queued all the same, since a script may add its profile to the pool afterwards."""
    try:
        await check_profile(session, spec["pool"], spec.get("profile", DEFAULT_PROFILE))
    except Problem as problem:
        return f"{problem} The item cannot start until the pool has that profile."
    return None


def pairs(flag: str, typed: Pairs) -> dict[str, str]:
    if bad := next((each for each in typed or () if "=" not in each[1:]), None):
        raise Problem(f'{flag} takes NAME=VALUE, not "{bad}".')
    return dict(each.split("=", 1) for each in typed or ())


def stem(prompt: str) -> str:
    """Its first words, as the start of a name."""
    return "-".join(re.findall(r"[a-z0-9]+", prompt[:200].lower())[:4])[:40].strip("-")
