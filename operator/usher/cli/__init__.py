"""The `usher` command. Each command imports what it needs, so that `--help` stays quick."""

import typer

from usher.cli import operate

app = typer.Typer(
    help="Usher runs queued work as Pods, under per-seat caps.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(operate.app)


def main() -> None:
    app()
