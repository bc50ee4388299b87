"""The process that touches the disk, at low priority. If a tree hangs or crashes it, the steward lives on."""

import os
import pickle
import sys
from collections.abc import Collection, Mapping

import psutil

from usher.steward import files
from usher.steward.findings import Findings, Layout, Packed, Registration, Target
from usher.steward.worker import inspection, packing, tidying
from usher.steward.worker.inspection import Inspection, Scan
from usher.steward.worker.trash import Trash


class Worker(Trash):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.root)
        self._layout = layout
        self._scan: Scan | None = None

    def look_again(self) -> None:
        self._scan = None

    def inspect(self, target: Target, saved: Collection[str]) -> Findings:
        self._scan = self._scan or inspection.scan_node(self._layout)
        return Inspection(self._scan, target, saved).found

    def pack(self, target: Target, saved: Collection[str], path: str, about: Mapping[str, str]) -> Packed:
        files.make_directory(folder := os.path.dirname(path), 0o700)
        with files.directory(os.path.dirname(folder)) as part:
            os.fsync(part)  # or a power cut could take the new folder, with the archive in it
        return packing.pack(self._scan or inspection.scan_node(self._layout), target, saved, path, about)

    def tidy(self, entry: Registration, delete_branch: bool) -> None:
        tidying.tidy(entry, delete_branch=delete_branch)


def main() -> None:
    os.nice(10)
    psutil.Process().ionice(psutil.IOPRIO_CLASS_BE, 7)  # the idle class could starve on a busy disk
    worker = Worker(Layout(sys.argv[1], tuple(sys.argv[2:])))
    while True:
        try:
            method, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            reply = pickle.dumps((getattr(worker, method)(*arguments), None))
        except Exception as error:
            reply = pickle.dumps((None, str(error) or type(error).__name__))
        sys.stdout.buffer.write(len(reply).to_bytes(4) + reply)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
