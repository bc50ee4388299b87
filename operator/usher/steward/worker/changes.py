"""Uncommitted work, as `git status` sees it once nothing in the index tells it to look away."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from usher.git import foreign, lfs
from usher.git.program import Git, GitError, lines
from usher.git.shadows import Shadow
from usher.steward.findings import overlaps, within

_STATUS = "status", "--porcelain=v2", "--branch", "-z", "--no-renames", "--no-ahead-behind"
# Otherwise git would run itself in each submodule, under that one's configuration.
_OWN_FILES_ONLY = "--ignore-submodules=dirty"
_MOST_HASHED = 50_000

SUBMODULE = "160000"


class Entry(NamedTuple):
    """What the index has for a path. A mode of zeros means nothing."""

    mode: str
    object: str
    stage: int
    path: str


@dataclass
class Changes:
    """Paths are relative to the work tree."""

    git: Git
    commit: str | None = None  # of HEAD
    staged: list[Entry] = field(default_factory=list)  # where the index differs from HEAD
    changed: list[str] = field(default_factory=list)  # where the files differ from the index
    intended: list[str] = field(default_factory=list)  # `git add --intent-to-add`
    buried: list[str] = field(default_factory=list)  # absent submodules' folders, where git does not look
    has_untracked: bool = False
    under: tuple[str, ...] = ()

    def untracked(self, repositories: Collection[str]) -> Iterator[str]:
        """Those in `repositories`, whose paths are absolute, are judged by themselves."""
        # `git status` does not name a new folder that has taken a tracked file's place.
        if self.has_untracked or self.changed:
            for path in self.git.records(
                "ls-files", "--others", "--exclude-standard", "-z", "--", *self.under
            ):
                if not any(within(f"{self.git.cwd}/{path}", each) for each in repositories):
                    yield path.removesuffix("/")
        yield from self.buried

    def tree(self, untracked: Iterable[str]) -> str | None:
        """The tree that all the files add up to. None if the index holds yet another version of one."""
        changed, new = set(self.changed), list(itertools.islice(untracked, _MOST_HASHED + 1))
        if self.buried or len(new) > _MOST_HASHED or any(each.path in changed for each in self.staged):
            return None
        git = _with_copy_of_index(self.git, "index.all")
        flags = "--add", "--remove", "--replace", "--info-only", "-z", "--stdin"
        try:
            git("update-index", *flags, stdin=lines([*self.changed, *new], "\0"))
            return git("write-tree", "--missing-ok")
        except GitError:
            return None


def read(shadow: Shadow, path: str | None, checkouts: Collection[str], under: str = "") -> Changes:
    """Of the work tree at `path`, or of one part of it. Without a work tree, only what is staged."""
    has_index = os.path.exists(f"{shadow.theirs}/index")
    if path is None:
        if not has_index:
            return Changes(shadow.git, shadow.git.commit_of("HEAD"))
        (empty := shadow.own / "empty").mkdir(exist_ok=True)
        found = _status(Changes(shadow.git.at(shadow.own, empty)))
        return Changes(shadow.git, found.commit, found.staged)
    git = shadow.git.at(shadow.own, Path(path))
    if not has_index:  # the checkout was never made, or never finished, so a missing file is no change
        git = git.using(GIT_INDEX_FILE=str(shadow.own / "index.head"))
        git("read-tree", git.commit_of("HEAD") or "--empty")
    found = Changes(git, under=(under,) if under else ())
    if not shadow.has_plain_index():
        _uncover(found, checkouts)
    _status(found)
    if not has_index:
        found.changed = [each for each in found.changed if os.path.lexists(f"{path}/{each}")]
    return found


def marks(git: Git, *flags: str) -> Iterator[tuple[str, str, str]]:
    """The letter, mode and path of each submodule, and of each file that the index tells git to pass over."""
    for record in git.records("ls-files", "--stage", "-v", "-z", *flags):
        if not record.startswith(("H 1", "M 1")) or record[3] == "6":
            yield record[0], record[2:8], record.partition("\t")[2]


def _uncover(found: Changes, checkouts: Collection[str]) -> None:
    hidden = []
    for letter, mode, path in marks(found.git, "--sparse"):
        full = f"{found.git.cwd}/{path}"
        if found.under and not overlaps(path, found.under[0]):
            continue
        if mode == SUBMODULE and full not in checkouts and not os.path.islink(full) and os.path.isdir(full):
            found.buried += [path] * bool(os.listdir(full))
        if letter == "h" or (letter in "Ss" and os.path.lexists(full)):
            hidden.append(path)
    if hidden:
        found.git = _with_copy_of_index(found.git, "index.unmarked")
        for flag in "--no-assume-unchanged", "--no-skip-worktree":
            found.git("update-index", flag, "-z", "--stdin", stdin=lines(hidden, "\0"))
        _forget_times(found.git, set(hidden))


def _forget_times(git: Git, paths: Collection[str]) -> None:
    """Git notices an edit within the second of its last look only in files that it does not pass over."""
    listed = git.records("ls-files", "--stage", "--sparse", "-z")
    entries = [each for each in listed if each.startswith("1") and each.partition("\t")[2] in paths]
    git("update-index", "-z", "--index-info", stdin=lines(entries, "\0"))


def _with_copy_of_index(git: Git, name: str) -> Git:
    """The copy keeps its time, from which git knows which files to read again."""
    copy = shutil.copy2(git.env.get("GIT_INDEX_FILE", git.home / "index"), git.home / name)
    return git.using(GIT_INDEX_FILE=str(copy))


def _status(found: Changes) -> Changes:
    smudged = {}
    for record in found.git.records(
        *_STATUS, _OWN_FILES_ONLY, "--untracked-files=normal", "--", *found.under
    ):
        if record.startswith("# branch.oid ") and not record.endswith("(initial)"):
            found.commit = record.rpartition(" ")[2]
        elif record.startswith("?"):
            found.has_untracked = True
        elif record.startswith("u"):
            _, _, _, *modes, _, first, second, third, path = record.split(" ", 10)
            versions = enumerate(zip(modes, (first, second, third), strict=True), 1)
            found.staged.append(Entry("0", "0" * len(first), 0, path))
            found.staged += [Entry(mode, name, stage, path) for stage, (mode, name) in versions if int(mode)]
            found.changed.append(path)
        elif record.startswith("1"):
            _, letters, _, _, mode, on_disk, _, name, path = record.split(" ", 8)
            staged, changed = letters[0], letters[1]
            found.staged += [Entry(mode, name, 0, path)] * (staged != ".")
            found.changed += [path] * (changed != ".")
            found.intended += [path] * (changed == "A")
            if changed == "M" and mode == on_disk and mode.startswith("100"):
                smudged[path] = name
    if smudged and (same := set(_as_pointed_to(found.git, smudged))):
        found.changed = [path for path in found.changed if path not in same]
    return found


def _as_pointed_to(git: Git, blobs: dict[str, str]) -> Iterator[str]:
    """No filter runs, so git compares an LFS file with its pointer."""
    oids = lfs.pointers(git, set(blobs.values()))
    for path in (path for path, blob in blobs.items() if blob in oids):
        with foreign.plain_file(Path(git.cwd or "", path)) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == oids[blobs[path]]:  # type: ignore[call-overload]
                yield path
