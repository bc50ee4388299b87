"""What the commands that use a cluster share: kubectl's flags, the user's own rights, one-line errors."""

import asyncio
import inspect
import logging
import re
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from functools import partial
from typing import Annotated, Any, NoReturn

import typer

from usher.api import text
from usher.kube import login
from usher.views.session import Problem, connect


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


Output = Annotated[Format, typer.Option("--output", "-o", help="The format of the output.")]
Everywhere = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")]
Selector = Annotated[str, typer.Option("--selector", "-l", help="A label selector.", show_default=False)]

_FLAGS = {
    "namespace": typer.Option("--namespace", "-n", help="The namespace. Defaults to the context's."),
    "context": typer.Option("--context", help="The kubeconfig context."),
    "kubeconfig": typer.Option("--kubeconfig", help="The kubeconfig file."),
}


def group(summary: str | None = None) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None, add_completion=False)


def fail(message: str, code: int = 1) -> NoReturn:
    complain(message)
    raise typer.Exit(code)


def complain(message: str) -> None:
    print(f"error: {text.printable(message)}", file=sys.stderr)


def _require_text(arguments: Iterable[Any]) -> None:
    """Python keeps each byte that is not UTF-8 as a surrogate. Only a file's name may have those."""
    for each in arguments:
        if isinstance(each, list):
            _require_text(each)
        elif isinstance(each, str) and (bad := re.search(r".{0,20}[\udc80-\udcff].{0,20}", each)):
            shown = bad[0].encode(errors="surrogateescape").decode(errors="backslashreplace")
            raise Problem(f'An argument is not UTF-8, at "{shown}".')


@contextmanager
def _interruptible() -> Iterator[None]:
    """asyncio would hold Ctrl-C until the next `await`, and a read of the terminal has none."""
    handler = signal.getsignal(signal.SIGINT)
    with ExitStack() as undo:
        if handler is signal.default_int_handler and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, partial(handler))  # asyncio replaces only the very default
            undo.callback(signal.signal, signal.SIGINT, handler)
        yield


def command(
    app: typer.Typer, name: str | None = None, **settings: Any
) -> Callable[[Callable[..., Awaitable[None]]], None]:
    """Register `async def action(session, ...)`, adding the flags that the session is made from."""

    def register(action: Callable[..., Awaitable[None]]) -> None:
        async def connected(
            namespace: str | None, context: str | None, kubeconfig: str | None, **rest: Any
        ) -> None:
            _require_text([namespace, context, *rest.values()])
            async with connect(login.find(kubeconfig, context), namespace) as session:
                await action(session, **rest)

        def run(**arguments: Any) -> None:
            try:
                with _interruptible():
                    asyncio.run(connected(**arguments))
            except (Problem, login.LoginError) as error:
                for line in error.args:
                    complain(line)
                raise typer.Exit(1) from None
            except KeyboardInterrupt:
                logging.disable()  # asyncio would report it again, for the task that it happened to strike
                raise typer.Exit(130) from None

        shared = [
            inspect.Parameter(
                flag, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]
            )
            for flag, option in _FLAGS.items()
        ]
        parameters = [*list(inspect.signature(action).parameters.values())[1:], *shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(name or action.__name__, help=inspect.getdoc(action), **settings)(run)

    return register
