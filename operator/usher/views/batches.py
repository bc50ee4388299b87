"""A command on many objects does all of them, whatever befalls one, and then says what failed."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from typing import TypeVar

from usher.api import text
from usher.api.resources import Json, Resource
from usher.kube.client import ApiError
from usher.views.patience import briefly
from usher.views.session import Problem, Session, explained

T = TypeVar("T")

_AT_ONCE = 16


class Batch:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._problems: list[str] = []
        self._errors: dict[str, list[str]] = defaultdict(list)  # the names, by cause
        self._unreachable: ApiError | None = None

    async def read(self, resource: Resource, names: Iterable[str]) -> list[Json]:
        async def get(name: str) -> Json:
            return await briefly(partial(self._session.get, resource, name))

        return [raw async for raw in self.each(dict.fromkeys(names), get)]

    async def each(
        self, names: Iterable[str], act: Callable[[str], Awaitable[T]], at_once: int = _AT_ONCE
    ) -> AsyncIterator[T]:
        """The results of those that worked, in the order of the names."""
        turn = asyncio.Semaphore(at_once)

        async def attempt(name: str) -> T:
            async with turn:
                return await self._attempt(act, name)

        tasks = {name: asyncio.create_task(attempt(name)) for name in names}
        try:
            for name, task in tasks.items():
                try:
                    yield await task
                except Problem as problem:
                    self._problems.append(str(problem))
                except ApiError as error:
                    self._errors[explained(error, self._session.client.login)].append(name)
        finally:
            for task in tasks.values():
                task.cancel()

    async def _attempt(self, act: Callable[[str], Awaitable[T]], name: str) -> T:
        """Once the server has gone, the rest fail at once, and not each after its own timeouts."""
        if self._unreachable:
            raise self._unreachable
        try:
            return await act(name)
        except ApiError as error:
            if error.status is None and not self._unreachable:
                try:
                    await self._session.greet()
                except ApiError:
                    self._unreachable = error
            raise

    def failures(self) -> list[str]:
        errors = (f"{text.listing(names, most=len(names))}: {cause}" for cause, names in self._errors.items())
        return [*self._problems, *errors]

    def conclude(self) -> None:
        if lines := self.failures():
            raise Problem(*lines)
