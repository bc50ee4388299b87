"""`usher why` on a small queue beside the first release's, and `usher queue` on a long one beside kubectl."""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench._report import machine, report
from bench._stage import NAMESPACE, Usher
from tests.rig.api import ITEM
from tests.rig.process import REPO, binary, environment

RELEASE = "0644ef2"
TARGET = 0.5
SMALL = 20  # waiting items


def install_release(folder):
    """Into a venv, with the libraries that it had pinned. Returns that venv's Python."""
    source = subprocess.run(["git", "archive", RELEASE], cwd=REPO, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x"], input=source, cwd=folder, check=True)
    for words in (
        ["venv", "--python", sys.executable],
        ["pip", "install", "--python", ".venv", "--compile-bytecode", "-r", "requirements.txt", "."],
    ):
        subprocess.run([binary("uv"), "--quiet", *words], cwd=folder, check=True)
    return Path(folder, ".venv/bin/python")


def medians(plane, rounds, *commands):
    """They take turns, so that other load falls on all alike. One more round first warms the caches."""
    env = environment(plane.kubeconfig()) | {"KUBECACHEDIR": str(plane.dir / "cache")}

    def timed(command):
        began = time.perf_counter()
        done = subprocess.run(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert done.returncode == 0, done.stderr
        return time.perf_counter() - began

    seconds = [[timed(each) for each in commands] for _ in range(1 + rounds)][1:]
    return [statistics.median(each) for each in zip(*seconds, strict=True)]


def against(what, ours, theirs, whose):
    figure = f"{ours:.2f} s, {ours / theirs:.2f} times {whose}"
    report(what, figure, f"{TARGET} times", ours <= TARGET * theirs)


async def why(release, rounds):
    async with Usher.up(seats=3) as stage:
        await stage.fill(stage.slots + SMALL)
        items = await stage.api.list(ITEM, NAMESPACE, fieldSelector="status.phase=Queued")
        name = items[-1]["metadata"]["name"]
        commands = (
            [binary("kubectl"), "get", "hqi", name],
            [release, "-I", release.with_name("usher"), "why", name],  # -I: whatever PYTHONPATH says
            [binary("usher"), "why", name],
        )
        kubectl, before, ours = await asyncio.to_thread(medians, stage.plane, rounds, *commands)
    print(f"With {SMALL} waiting items, the median of {rounds}:")
    report("kubectl get hqi NAME", f"{kubectl:.2f} s")
    report(f"usher why NAME, in {RELEASE}", f"{before:.2f} s")
    against("usher why NAME", ours, before, f"{RELEASE}'s")


async def queue(backlog, rounds):
    async with Usher.up() as stage:
        await stage.fill(stage.slots + backlog)
        commands = [binary("kubectl"), "get", "hqi"], [binary("usher"), "queue"]
        kubectl, ours = await asyncio.to_thread(medians, stage.plane, rounds, *commands)
    print(f"With {backlog:,} waiting items, the median of {rounds}:")
    report("kubectl get hqi", f"{kubectl:.2f} s")
    against("usher queue", ours, kubectl, "kubectl's")


async def main(backlog, rounds):
    machine()
    with tempfile.TemporaryDirectory() as folder:
        await why(install_release(folder), 3 * rounds)
    await queue(backlog, rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=15_000, help="waiting items, for `usher queue`")
    parser.add_argument("--rounds", type=int, default=5, help="`usher why` gets three times as many")
    asyncio.run(main(**vars(parser.parse_args())))
