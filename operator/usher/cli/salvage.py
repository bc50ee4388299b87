"""`usher salvage`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from usher.api import text, times
from usher.cli import output
from usher.cli.session import Everywhere, Format, Output, command, fail, group
from usher.views import salvage as views
from usher.views.salvage import Archives
from usher.views.session import Problem, Session

app, salvage = group(), group("List, fetch, restore and remove the archives of salvaged work.")
app.add_typer(salvage, name="salvage")

_NAME = "An archive, or the request or the item that it came from."
_USHER_NAMESPACE = "usher-system"
UsherNamespace = Annotated[str, typer.Option(help="The namespace that Usher is installed in.")]
Node = Annotated[str | None, typer.Option(help="Ask only this node's steward.")]


@command(salvage, "list")
async def list_(
    session: Session,
    everywhere: Everywhere = False,
    node: Node = None,
    usher_namespace: UsherNamespace = _USHER_NAMESPACE,
    chosen: Output = Format.TABLE,
) -> None:
    """List the archives on every node. The exit code is 1 if a node could not be asked."""
    rows, unreachable = await Archives(session, usher_namespace, node).listing(everywhere)
    columns = ["namespace"] * everywhere + ["name", "node", "item", "size", "salvaged", "holds"]
    shown = (
        row
        | {
            "size": output.size(row["bytes"]),
            "salvaged": times.relative(row["salvagedAt"], times.now()),
            "holds": text.clip("; ".join(row["holds"] or ()), 80),
        }
        for row in rows
    )
    output.emit(chosen, {"archives": rows}, lambda: output.table(columns, shown))
    if unreachable:
        raise Problem(" ".join(["The list may be incomplete.", *sorted(unreachable)]))


@command(salvage)
async def get(
    session: Session,
    name: Annotated[str, typer.Argument(help=_NAME)],
    file: Annotated[
        Path | None, typer.Argument(help="Where to save it. By default here, under its name.")
    ] = None,
    node: Node = None,
    usher_namespace: UsherNamespace = _USHER_NAMESPACE,
) -> None:
    """Fetch an archive, verify it, and print the file's name. It stays on its node too."""
    archives = Archives(session, usher_namespace, node)
    archive = await archives.find(name)
    destination = file or Path()
    if destination.is_dir():
        destination /= os.path.basename(archive["name"])
    await archives.get(archive, destination)
    output.say(str(destination))


@salvage.command()
def restore(
    archive: Annotated[Path, typer.Argument(help="A file from `usher salvage get`.")],
    directory: Annotated[Path, typer.Argument(help="A directory that is new or empty.")],
) -> None:
    """Bring an archive's work back. It needs no cluster, and fetches the rest from the remote as you."""
    try:
        notes = views.restore(archive, directory)
    except Problem as error:
        fail(str(error))
    for note in notes:
        output.note(f"warning: {note}")
    output.say(f"Restored into {directory}")


@command(salvage)
async def remove(
    session: Session,
    names: Annotated[list[str], typer.Argument(help=_NAME)],
    node: Node = None,
    usher_namespace: UsherNamespace = _USHER_NAMESPACE,
) -> None:
    """Remove archives from their nodes. Their work is nowhere else, unless you have fetched it."""
    archives = Archives(session, usher_namespace, node)
    found = [await archives.find(name) for name in names]  # all first, so that a mistyped name removes none
    for archive in {(each["node"], each["name"]): each for each in found}.values():
        await archives.remove(archive)
        output.say(f"{archive['name']} removed")
