"""`usher doctor`."""

from typing import Annotated

import typer

from usher.cli import output
from usher.cli.session import Format, Output, command, group
from usher.views import doctor
from usher.views.session import Session

app = group()


@command(app, "doctor")
async def check(
    session: Session,
    installation: Annotated[
        bool,
        typer.Option(
            "--installation",
            help="Check only your login, Kubernetes, the CRDs, the controller, pools and freezes.",
        ),
    ] = False,
    chosen: Output = Format.TABLE,
) -> None:
    """Check an installation, and say what to mend.

    The exit code is 1 if anything needs mending, or too little can be seen. Failed items, open
    requests and unsaved work are notes, and do not change it.
    """
    rows = await doctor.findings(session, work=not installation)
    output.emit(chosen, {"checks": rows}, lambda: output.table(("check", "state", "detail"), rows))
    raise typer.Exit(int(any(row["state"] == "problem" for row in rows)))
