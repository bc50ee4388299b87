"""The `usher` command. A command's module is imported only when it is used, so that `--help` stays quick."""

import gc
import importlib
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

_COMMANDS = {
    "submit": ("submit", "Queue an item, or many."),
    "console": ("console", "Open the console in a browser."),
    "list": ("listing", "Show items in any phase, with what needs a person first."),
    "queue": ("queue", "Show the order in which items will launch, and when."),
    "why": ("queue", "Explain why an item waits, or how it ended."),
    "seats": ("seats", "Show how full the seats and the pool are."),
    "logs": ("logs", "Print an item's log."),
    "wait": ("items", "Wait until items have ended."),
    "cancel": ("items", "End items, stopping their Pods."),
    "retry": ("items", "Queue a new item like a finished one."),
    "followup": ("followup", "Give a finished agent one more instruction."),
    "resume": ("items", "Let suspended items run."),
    "checkout": ("checkout", "Bring an item's work to your own clone."),
    "priority": ("items", "Move a waiting item within its seat."),
    "freeze": ("freezes", "Hold a pool's launches."),
    "thaw": ("freezes", "End a freeze."),
    "spend": ("spend", "Show what runs have cost."),
    "holds": ("holds", "List the profiles that are held, and lift a hold."),
    "reclaim": ("reclaim", "Show what a steward keeps, free it now, or ask it to remove a path."),
    "salvage": ("salvage", "List, fetch, restore and remove the archives of salvaged work."),
    "doctor": ("doctor", "Check an installation, and say what to mend."),
    "notify": ("notify", "Send a test message to a pool's receivers."),
    "repo": ("repo", "Add, list and remove repositories, and prune their checkpoints."),
    "loop": ("loop", "List, run, stop and ping Loops, and draw their activity."),
    "requests": ("requests", "Read, send and answer the requests that reach a seat."),
    "crds": ("install", "Print the CustomResourceDefinitions."),
    "install-crds": ("install", "Create or upgrade the CustomResourceDefinitions."),
    "controller": ("operate", "Run the controller."),
    "steward": ("operate", "Run one node's disk steward."),
}
_SHARED = ("-n", "--namespace", "--context", "--kubeconfig")


class _Lazy(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """As with kubectl, the flags that choose a cluster may come before the command. The last wins."""
        command: Any = self
        words: list[str] = []
        flags: list[str] = []
        rest = list(args)
        while rest and isinstance(command, TyperGroup):
            if rest[0] in _SHARED:
                flags += rest[:2]
                del rest[:2]
            elif rest[0].partition("=")[0] in _SHARED or rest[0].startswith("-n"):
                flags.append(rest.pop(0))
            else:
                words.append(rest.pop(0))
                command = command.get_command(ctx, words[-1])
        if words == ["holds"] or (words[:1] == ["holds"] and words[1].startswith(("-o", "--output"))):
            words.insert(1, "list")
        return super().parse_args(ctx, [*words, *flags, *rest])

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


app = typer.Typer(
    cls=_Lazy,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(metadata.version("usher-operator"))
        raise typer.Exit


@app.callback()
def _usher(
    _: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Usher runs queued work as Pods, under per-seat caps."""


def main() -> None:
    # Nearly all that is loaded is kept, and Python's own pace of collection would take a fifth of the time.
    lasts = sys.argv[1:2] in (["controller"], ["steward"], ["console"])
    gc.set_threshold(5000 if lasts else 200_000)
    try:
        app()
    finally:
        gc.freeze()  # or Python would take every module apart before it exits
