"""The chart on real nodes, for the benchmarks that need Pods."""

import argparse
import contextlib
import tempfile
from pathlib import Path

from tests.e2e.cluster import Cluster
from tests.e2e.sandbox import Sandbox


@contextlib.contextmanager
def one_seat(description):
    """A sandbox whose pool has one slot, on a new cluster or on the one that the command line names."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cluster", metavar="DIR", help="one that is up, as the end-to-end tests deploy it")
    named = parser.parse_args().cluster
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as undo:
        cluster = Cluster(Path(named or f"{folder}/cluster").resolve())
        if not named:
            undo.callback(cluster.do, "down")
            cluster.do("up")
            cluster.deploy()
        sandbox = Sandbox(cluster, cluster.unused_namespace())
        undo.callback(sandbox.remove)
        sandbox.add_namespace(sandbox.name)
        sandbox.pool({"TC": 1})
        yield sandbox
