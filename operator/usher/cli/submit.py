"""`usher submit`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from usher.api import text
from usher.api.labels import BATCH, DEFAULT_POOL
from usher.api.repository import Deliver
from usher.api.resources import Json, Ref
from usher.cli import following, inputs, output, progress
from usher.cli.options import duration_option
from usher.cli.session import Format, Output, command, group
from usher.views import submit, submit_batch, tasks
from usher.views.batch_items import Flags
from usher.views.session import Problem, Session

app = group()


class Workspace(StrEnum):
    EPHEMERAL = "Ephemeral"
    NODE = "Node"


@command(app, "submit")
async def submit_(
    session: Session,
    seat: Annotated[str, typer.Argument(help="The seat to charge.")],
    words: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="The input. Without it, --file or standard input.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", help="A file with the input, or - for standard input.")
    ] = None,
    each: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A folder with one input in each file, or a YAML list of tasks."),
    ] = None,
    batch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The batch's name. A new one runs the same tasks again."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The item's name. By default, made from the input.")
    ] = None,
    pool: Annotated[str, typer.Option(help="The pool.")] = DEFAULT_POOL,
    profile: Annotated[str | None, typer.Option(help="The pool's Pod template to run.")] = None,
    repo: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A repository to work in, from `usher repo add`. Each gets an item."
        ),
    ] = None,
    base: Annotated[
        str | None, typer.Option(help="The branch to start from. By default, the remote's.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(help="The branch to deliver to. By default, a new one.")
    ] = None,
    deliver: Annotated[
        Deliver | None,
        typer.Option(case_sensitive=False, help="What becomes of the work. [default: PullRequest]"),
    ] = None,
    priority: Annotated[int | None, typer.Option(help="Higher goes first within the seat.")] = None,
    env: Annotated[
        submit.Pairs, typer.Option("--env", "-e", metavar="NAME=VALUE", help="A variable for the run.")
    ] = None,
    label: Annotated[submit.Pairs, typer.Option(metavar="KEY=VALUE", help="A label for the item.")] = None,
    key: Annotated[
        str | None, typer.Option(help="End as a Duplicate if an unfinished item has this key.")
    ] = None,
    card: Annotated[str | None, typer.Option(help="The larger task that this belongs to.")] = None,
    parent: Annotated[str | None, typer.Option(help="The item that spawned this one.")] = None,
    retries: Annotated[int | None, typer.Option(help="Further attempts after a failure.")] = None,
    deadline: Annotated[str | None, duration_option("The most time for each attempt.")] = None,
    max_cost: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="The most that all of its attempts may cost.")
    ] = None,
    after: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="An item that must succeed first.")
    ] = None,
    lock: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A lock that no other run may hold meanwhile.")
    ] = None,
    suspend: Annotated[bool, typer.Option("--suspend", help="Wait for `usher resume`.")] = False,
    workspace: Annotated[
        Workspace | None, typer.Option(case_sensitive=False, help="A directory to work in.")
    ] = None,
    skip_stagger: Annotated[
        bool, typer.Option("--skip-stagger", help="Do not wait for the stagger.")
    ] = False,
    no_merge: Annotated[
        bool,
        typer.Option("--no-merge", help="Ask the run not to land its result. A pull request is a draft."),
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Stream the logs, and exit with the run's code.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Have the API server check it, and store nothing.")
    ] = False,
    chosen: Output = Format.TABLE,
) -> None:
    """Queue an item, or a batch: one item for each task and repository.

    All of a batch is checked before any of it is queued. The same command again queues only what is missing.
    """
    spec: Json = {"seat": seat, "pool": pool, "profile": profile}
    spec |= {"priority": priority, "key": key, "card": card, "parent": parent}
    spec |= {"retries": retries, "deadline": deadline, "workspace": workspace and {"type": workspace}}
    spec |= {"skipStagger": skip_stagger or None, "noMerge": no_merge or None}
    spec |= {"maxCost": max_cost, "after": after, "locks": lock, "suspend": suspend or None}
    repos = list(dict.fromkeys(repo or ()))
    spec["repository"] = {"base": base, "branch": branch, "deliver": deliver}
    if each or batch is not None or len(repos) > 1:
        if follow:
            raise Problem("--follow is for one item. `usher wait -l` waits for a batch.")
        found = _tasks(each, words, file, name)
        flags = Flags(submit.given(spec, env), submit.pairs("--label", label), repos, batch)
        await _batch(session, found, flags, dry_run, chosen)
        return
    spec["input"] = inputs.read(words, file)
    spec["repository"]["name"] = repos[0] if repos else None
    spec = submit.given(spec, env)
    warning = await submit.profile_warning(session, spec)
    created = await submit.item(session, spec, name, label, dry_run)
    if warning:
        output.note(f"warning: {warning}")
    name = Ref.of(created).name
    if follow and not dry_run:
        output.note(f"{name} queued")
        raise typer.Exit(await following.follow(session, name))
    output.emit(chosen, created, lambda: output.say(f"{name} {'would be queued' if dry_run else 'queued'}"))


def _tasks(each: Path | None, words: str | None, file: Path | None, name: str | None) -> tasks.Tasks:
    if each is None:
        return tasks.single(inputs.read(words, file), name)
    if (words, file, name) != (None, None, None):
        raise Problem(
            "With --each, the tasks have the inputs and the names. Leave out TEXT, --file and --name."
        )
    found = tasks.read(each)
    if found.passed_over:
        output.note(f"Not taken as tasks: {text.listing(found.passed_over)}.")
    return found


async def _batch(session: Session, found: tasks.Tasks, flags: Flags, dry_run: bool, chosen: Format) -> None:
    with progress.bar("Checking") as advance:
        plan = await submit_batch.checked(session, found, flags, dry_run, advance)
    if plan.awaited:
        output.note(f"No item is called {text.listing(plan.awaited)} yet, so what is after that will wait.")
    queued = [each.name for each in plan.missing] if dry_run else []
    try:
        if not dry_run:
            with progress.bar("Queueing") as advance:
                async for name in submit_batch.queue(session, plan):
                    queued.append(name)
                    advance(len(queued), len(plan.missing))
    finally:  # also after Ctrl-C, since the label is how to find what was queued
        data = {"batch": plan.batch, "queued": queued, "existing": plan.existing}
        output.emit(chosen, data, lambda: _report(plan, queued, "would be queued" if dry_run else "queued"))


def _report(plan: submit_batch.Plan, queued: list[str], verb: str) -> None:
    for name in queued:
        output.say(f"{name} {verb}")
    existing = f", {len(plan.existing)} there already" if plan.existing else ""
    total = len(plan.missing) + len(plan.existing)
    output.say(f"{len(queued)} of {total} {verb}{existing}: -l {BATCH}={plan.batch}")
    if not plan.missing:
        output.note("To run the same tasks again, name a new batch with --batch.")
    elif len(queued) < len(plan.missing):
        output.note("The same command again queues the rest.")
