"""The commands that install and run Usher itself."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from usher.api import times

app = typer.Typer()


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def duration_option(text: str) -> Any:
    def check(value: str | None) -> str | None:
        try:
            if value is not None and not times.parse_duration(value):
                raise ValueError("it must be longer than zero")
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
        return value

    return typer.Option(help=text, callback=check, metavar="DURATION")


@app.command()
def controller(
    listen: Annotated[
        str, typer.Option(help="HOST:PORT for /healthz, /readyz and /metrics. Port 0 picks a free one.")
    ] = "127.0.0.1:0",
    job_ttl: Annotated[str, duration_option("Keep a finished Job and its logs this long.")] = "2h",
    retry_backoff: Annotated[
        str, duration_option("The wait before a second attempt. It doubles, up to 64 times this.")
    ] = "10s",
    lease_duration: Annotated[str, duration_option("How long a silent leader keeps the Lease.")] = "15s",
    watch_timeout: Annotated[
        str, duration_option("Renew each watch this often, which bounds how long one can stall.")
    ] = "30s",
    log_level: LogLevel = LogLevel.INFO,
) -> None:
    """Run the controller, in a cluster or against the current context of $KUBECONFIG."""
    from usher import controller
    from usher.kube import process

    spans = map(times.parse_duration, (job_ttl, retry_backoff, lease_duration, watch_timeout))
    settings = controller.Settings(listen, *spans)
    raise typer.Exit(process.run(controller.serve(settings), log_level))


@app.command()
def crds(
    output_dir: Annotated[Path | None, typer.Option(help="Write one file per kind here.")] = None,
    check: Annotated[Path | None, typer.Option(help="Fail unless this directory is up to date.")] = None,
) -> None:
    """Print the CustomResourceDefinitions."""
    from usher.api import crds

    files = crds.files()
    if check:
        found = {path.name: path.read_text("utf-8") for path in check.glob("*.yaml")}
        if stale := sorted({name for name, _ in files.items() ^ found.items()}):
            typer.echo(f"Out of date: {', '.join(stale)}. Run `usher crds --output-dir {check}`.", err=True)
            raise typer.Exit(1)
    elif output_dir:
        output_dir.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (output_dir / name).write_text(text, "utf-8")
    else:
        typer.echo("---\n".join(files.values()), nl=False)
