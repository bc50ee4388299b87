"""Waiting on a condition."""

import asyncio
import pprint
import time

# Only a failing test waits this long, so it can allow for a very busy machine.
TIMEOUT = 40


async def until(read, holds=bool, *, what, timeout=TIMEOUT):
    """Await `read()` until its result satisfies `holds`, and return that result."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not holds(seen := await read()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout}s for {what}. Last seen:\n{pprint.pformat(seen)}")
        await asyncio.sleep(0.1)
    return seen
