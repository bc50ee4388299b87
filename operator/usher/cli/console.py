"""`usher console`."""

from typing import Annotated

import typer

from usher.cli import output
from usher.cli.session import command, group
from usher.views.session import Session

app = group()


@command(app)
async def console(
    session: Session,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port, or 0 for any that is free.")] = 0,
    read_only: Annotated[bool, typer.Option("--read-only", help="Leave out every action.")] = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Serve the console on this machine and open it, until Ctrl-C. It acts with your own rights.

    It shows every namespace, or only yours if you may not list the others.
    """
    from usher.console import server

    def announce(address: str) -> None:
        output.say(address)
        output.note("The console is at that address, which holds its key. Ctrl-C stops it.")

    output.note("Reading the cluster...")
    await server.serve(session, port, announce, read_only=read_only, browser=not no_browser)
    raise typer.Exit(130)
