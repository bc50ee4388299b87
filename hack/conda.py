# /// script
# dependencies = ["py-rattler==0.28.0"]
# ///
"""Install conda-forge packages without conda: `uv run conda.py PREFIX SPEC...`."""

import asyncio
import os
import sys

import rattler


async def install(prefix: str, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
    # rattler's threads are still running, and must not meet an interpreter that is shutting down.
    os._exit(0)
