"""The `usher` command. A command's module is imported only when it is used, so that `--help` stays quick."""

import importlib
from typing import Any

import typer
from typer.core import TyperGroup

_COMMANDS = {
    "loop": ("loops", "List, run, stop and ping Loops, and draw their activity."),
    "requests": ("requests", "Read, send and answer the requests that reach a seat."),
    "crds": ("operate", "Print the CustomResourceDefinitions."),
    "controller": ("operate", "Run the controller."),
    "steward": ("operate", "Run one node's disk steward."),
}


class _Lazy(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"usher.cli.{_COMMANDS[cmd_name][0]}")
        return typer.main.get_group(module.app).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


app = typer.Typer(cls=_Lazy, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def _usher() -> None:
    """Usher runs queued work as Pods, under per-seat caps."""


def main() -> None:
    app()
