"""The steward's handle on its worker process."""

import asyncio
import contextlib
import os
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Collection, Mapping
from typing import Any

from usher.steward.findings import Chore, Findings, Layout, Packed, Registration, Target

LONGEST_SECONDS = 30 * 60  # to pack or to delete one tree


class DiskError(Exception):
    pass


class Disk:
    def __init__(self, layout: Layout, patience: float) -> None:
        self._layout, self._patience = layout, patience
        self._process: Process | None = None

    async def __aenter__(self) -> "Disk":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop()

    async def look_again(self) -> None:
        """Make the next inspection scan the processes, and read the remotes, afresh."""
        await self._call("look_again")

    async def inspect(self, target: Target, saved: Collection[str]) -> Findings:
        try:
            found: Findings = await self._call("inspect", target, saved)
        except DiskError as error:
            return Findings(unreadable=str(error))
        return found

    async def pack(
        self, target: Target, saved: Collection[str], path: str, about: Mapping[str, str]
    ) -> Packed:
        packed: Packed = await self._call("pack", target, saved, path, about, timeout=LONGEST_SECONDS)
        return packed

    async def take(self, path: str, identity: tuple[int, int] | None, chore: Chore) -> None:
        await self._call("take", path, identity, chore)

    async def delete(self, name: str) -> None:
        await self._call("delete", name, timeout=LONGEST_SECONDS)

    async def leftovers(self) -> list[str]:
        return list(await self._call("leftovers"))

    async def chores(self) -> tuple[list[Chore], list[str]]:
        chores, set_aside = await self._call("chores")
        return chores, set_aside

    async def tidy(self, entry: Registration, *, delete_branch: bool) -> None:
        await self._call("tidy", entry, delete_branch)

    async def done(self, chore: Chore) -> None:
        await self._call("done", chore)

    async def _call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        if self._process is None or self._process.returncode is not None:
            command = sys.executable, "-m", "usher.steward.worker", self._layout.root, *self._layout.protected
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, cwd="/", process_group=0
            )
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        try:
            async with asyncio.timeout(timeout or self._patience):
                requests.write(pickle.dumps((method, arguments)))
                size = int.from_bytes(await replies.readexactly(4))
                result, error = pickle.loads(await replies.readexactly(size))
        except (TimeoutError, asyncio.IncompleteReadError) as cause:
            await self._stop()
            slow = f"the disk work took more than {timeout or self._patience:.0f} seconds"
            raise DiskError(slow if isinstance(cause, TimeoutError) else "the disk work crashed") from None
        if error:
            raise DiskError(error)
        return result

    async def _stop(self) -> None:
        process, self._process = self._process, None
        if process and process.returncode is None:
            # One that is stuck in the kernel cannot be waited for.
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                os.killpg(process.pid, signal.SIGKILL)  # with any git that it waits for
                await asyncio.wait_for(process.wait(), 5)
