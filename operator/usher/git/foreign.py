"""Reads a clone that someone else writes, through a git directory of Usher's own that borrows its objects.

Git never opens the clone's own directory, so no hook, filter or setting in it can run.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from usher.git.program import Git, GitError, lines

_OBJECT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MOST_BYTES = 64 * 2**20
_HALF_DONE = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


class Status(NamedTuple):
    """Paths, against a commit. A directory ends with a slash: among the new, it is a repository."""

    changed: list[str]
    removed: list[str]
    new: list[str]
    ignored: list[str]
    unreadable: list[str]


@contextmanager
def plain_file(path: Path) -> Iterator[BinaryIO]:
    """A link could lead to what only this process may read, and a pipe would never end."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise OSError(f"{path.name} is not a plain file")
        yield file


def read(path: Path, most: int = _MOST_BYTES) -> bytes:
    """Empty unless it is a plain file that can be read."""
    with suppress(OSError), plain_file(path) as file:
        return file.read(min(most, os.fstat(file.fileno()).st_size))
    return b""


class Clone:
    def __init__(self, git: Git, own: Path, work_tree: Path, boundary: Path | None = None) -> None:
        """Nothing outside `boundary`, by default the work tree, is taken for the clone's git directory."""
        self.git, self.own, self.work_tree = git.at(own, work_tree), own, work_tree
        self._boundary = (boundary or work_tree).resolve()

    def inside(self, name: str) -> Path | None:
        """A path in the clone's git directory, wherever a link or a `.git` file has put that."""
        directory = self.work_tree / ".git"
        if pointer := read(directory, 4096):
            named = os.fsdecode(pointer).removeprefix("gitdir: ").strip().replace("\0", "")
            directory = self.work_tree / named
        path = Path(os.path.realpath(directory / name))
        return path if path.is_relative_to(self._boundary) and os.path.exists(path) else None

    def refs(self, folder: str) -> dict[str, str]:
        """The commits of the refs in `refs/FOLDER`. The stash counts among the heads."""
        # Loose ones first: git packs a ref before it removes its file.
        loose = {name: self._text(name).strip() for name in self._loose(folder)}
        packed = (line.partition(" ") for line in self._text("packed-refs").splitlines())
        wanted = (f"refs/{folder}/", *["refs/stash"] * (folder == "heads"))
        named = {name: value for value, _, name in packed}
        named |= {name: value for name, value in loose.items() if value}
        return self._commits({name: value for name, value in named.items() if name.startswith(wanted)})

    def head(self) -> str | None:
        value = self._text("HEAD").strip()
        if value.startswith("ref: "):
            return self.refs("heads").get(value.removeprefix("ref: "))
        return self._commits({"HEAD": value}).get("HEAD")

    def half_done(self) -> str | None:
        return next((operation for name, operation in _HALF_DONE.items() if self.inside(name)), None)

    def status(self, commit: str) -> Status:
        """The index is Usher's own too. It keeps each file's times, so that few are read again."""
        if (head := self.own / "HEAD").read_text().strip() != commit:
            self.git("read-tree", "--reset", "-i", commit)
            head.write_text(f"{commit}\n")
        (self.own / "info").mkdir(exist_ok=True)
        (self.own / "info/exclude").write_bytes(os.fsencode(self._text("info/exclude")))
        # Git would look into a submodule by running itself there.
        flags = "--porcelain", "-z", "-uall", "--no-renames", "--ignored=matching", "--ignore-submodules=all"
        done = self.git.run("status", *flags)
        closed = re.findall(r"could not open directory '(.*)': Permission denied", os.fsdecode(done.stderr))
        found = Status([], [], [], [], closed)
        lists = {"??": found.new, "!!": found.ignored, " D": found.removed}
        for line in os.fsdecode(done.stdout).split("\0")[:-1]:
            lists.get(line[:2], found.changed).append(line[3:])
        sparse = self._not_checked_out() if found.removed else set()
        removed = [each for each in found.removed if each not in sparse]
        return found._replace(removed=removed + self._removed_submodules(found))

    def tree(self, added: Sequence[str], removed: Sequence[str]) -> tuple[str, list[str]]:
        """The last commit given to `status`, with these paths as they are now, and those that git refused."""
        git = self.git.using(GIT_INDEX_FILE=str(shutil.copy2(self.own / "index", self.own / "index.next")))

        def update(paths: Sequence[str], *flags: str) -> list[str]:
            try:
                git("update-index", *flags, "-z", "--stdin", stdin=os.fsencode("\0".join(paths)))
            except GitError:
                half = len(paths) // 2
                return update(paths[:half], *flags) + update(paths[half:], *flags) if half else list(paths)
            return []

        refused = update(removed, "--force-remove") if removed else []
        refused += update(added, "--add", "--remove", "--replace") if added else []
        return git("write-tree"), refused

    def _commits(self, named: dict[str, str]) -> dict[str, str]:
        """Those that are commits, all of which `git` can then read."""
        (self.own / "objects/info/alternates").write_bytes(os.fsencode(self.inside("objects") or ""))
        named = {name: value for name, value in named.items() if _OBJECT.fullmatch(value)}
        kinds = self.git("cat-file", "--batch-check=%(objecttype)", stdin=lines(named.values())).splitlines()
        return {name: named[name] for name, kind in zip(named, kinds, strict=True) if kind == "commit"}

    def _loose(self, folder: str) -> Iterator[str]:
        yield "refs/stash"
        if top := self.inside(f"refs/{folder}"):
            for below, _, files in os.walk(top):
                names = (Path(below, each).relative_to(top) for each in files if not each.endswith(".lock"))
                yield from (f"refs/{folder}/{each}" for each in names)

    def _removed_submodules(self, status: Status) -> list[str]:
        if ".gitmodules" not in status.changed + status.removed:
            return []
        entries = (line.partition("\t") for line in self.git("ls-files", "--stage", "-z").split("\0"))
        links = (path for mode, _, path in entries if mode.startswith("160000"))
        return [path for path in links if not os.path.lexists(self.work_tree / path)]

    def _text(self, name: str) -> str:
        path = self.inside(name)
        return os.fsdecode(read(path)) if path else ""

    def _not_checked_out(self) -> set[str]:
        """What a sparse checkout leaves off the disk has not been removed."""
        if self.inside("info/sparse-checkout") and (index := self.inside("index")):
            (copy := self.own / "index.theirs").write_bytes(read(index))
            with suppress(GitError):
                listed = self.git.using(GIT_INDEX_FILE=str(copy))("ls-files", "-t", "-z").split("\0")
                return {line[2:] for line in listed if line.startswith("S ")}
        return set()
