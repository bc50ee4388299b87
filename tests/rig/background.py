"""Work that goes on beside a test, and whose errors are not lost."""

import asyncio
import contextlib


class Background:
    """Runs the subclass's `run()` for the length of an `async with`."""

    async def __aenter__(self):
        self._task = asyncio.create_task(self.run())
        return self

    async def __aexit__(self, *_):
        self._task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self._task
