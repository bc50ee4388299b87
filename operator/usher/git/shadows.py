"""Reads all of someone else's repository, through a git directory of Usher's own that links to its data.

Git opens only the shadow. Its configuration is Usher's, so no hook, filter or monitor of the repository's can
run, and whatever git writes stays in it. `foreign.py` reads only the branches and the files, but also of a
clone that is still being written.
"""

import os
import re
import shutil
import struct
import tempfile
import weakref
from pathlib import Path
from typing import NamedTuple

from usher.git import foreign
from usher.git.program import Git, GitError

# The caller must know these to be plain files and folders: git follows a link, and waits on a pipe.
SHARED = ("packed-refs", "shallow")
OWN = ("HEAD", "index", "logs", "refs", "reftable")

RULES = ("info/exclude", "info/attributes", "info/sparse-checkout")

PLACE = re.compile(r"/[^ ']*usher-git-\w+")  # of a shadow, in git's messages

# The settings that say how to read the files. Their values are single words.
_CARRIED = (
    *("core.filemode", "core.symlinks", "core.autocrlf", "core.eol"),
    *("core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse"),
)
_FORMATS = ("objectformat", "refstorage")
_HARMLESS = ("noop", "partialclone", "preciousobjects", "relativeworktrees", "worktreeconfig")
_SETTINGS = (
    ("core.untrackedCache", "false"),
    ("log.mailmap", "false"),
    ("advice.sparseIndexExpanded", "false"),
)
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_ALLOW_PROTOCOL": ""}
_INDEX_WITHOUT_EXTENDED_FLAGS = b"DIRC\0\0\0\2"  # see gitformat-index(5)

Configuration = dict[str, list[str]]


class Ref(NamedTuple):
    object: str
    type: str
    target: str = ""  # of a symbolic one


class LogEntry(NamedTuple):
    object: str
    ref: str
    time: int
    message: str


class Shadow:
    """It lies in memory, so it works on a full disk. It is removed when nothing refers to it any more."""

    def __init__(self, theirs: str, common: "Shadow | None" = None) -> None:
        """`theirs` is a git directory, or with `common` a linked worktree's registration in one."""
        self.theirs, self._common = theirs, common
        self.own = Path(tempfile.mkdtemp(prefix="usher-git-", dir=os.environ.get("TMPDIR") or "/dev/shm"))
        weakref.finalize(self, shutil.rmtree, self.own, ignore_errors=True)
        # No timeout, which Python would keep by polling: that doubles the time of a small command.
        self.git = Git(self.own, settings=_SETTINGS, env=_ENVIRONMENT, timeout=None)
        self._for_all: Configuration = common._for_all if common else self._parse("config")
        has_its_own = "extensions.worktreeconfig" in self._for_all
        self.configuration = self._for_all | (self._parse("config.worktree") if has_its_own else {})
        words = ((key, self.setting(key)) for key in _CARRIED)
        self.git = self.git.using((key, value) for key, value in words if value.isalnum()).at(self.own)
        present = set(os.listdir(theirs))
        self._shared_indexes = [name for name in present if name.startswith("sharedindex.")]
        self._link(present)

    def setting(self, key: str) -> str:
        return self.configuration.get(key, [""])[-1]

    @property
    def object_format(self) -> str:
        return self.setting("extensions.objectformat") or "sha1"

    def read(self, name: str) -> bytes:
        """A file of theirs. Empty unless it is a plain one that no link leads to."""
        path = f"{self.theirs}/{name}"
        return b"" if "/" in name and os.path.realpath(path) != path else foreign.read(Path(path))

    def head(self) -> str:
        """The name of the ref that HEAD points to, or a commit if it is detached."""
        if self.setting("extensions.refstorage") != "reftable":
            return os.fsdecode(self.read("HEAD")).removeprefix("ref:").strip()
        named = self.git.run("symbolic-ref", "--quiet", "HEAD", codes=(0, 1)).stdout
        return os.fsdecode(named).strip() or self.git("rev-parse", "HEAD")

    def refs(self, *folders: str) -> dict[str, Ref]:
        done = self.git.run(
            "for-each-ref", "--format=%(refname) %(objectname) %(objecttype) %(symref)", *folders
        )
        if done.stderr:  # git passes over a broken ref with a warning
            raise GitError(os.fsdecode(done.stderr).partition("\n")[0].removeprefix("warning: ignoring "))
        rows = (line.split(" ") for line in os.fsdecode(done.stdout).split("\n")[:-1])
        return {name: Ref(*rest) for name, *rest in rows}

    def log(self, *names: str) -> list[LogEntry]:
        """The reflogs, the newest entry first."""
        flags = "--walk-reflogs", "--ignore-missing", "--date=unix", "--format=%H %gD %gs", "-z"
        rows = (
            re.match(r"(\w+) ([^ ]*)@\{(\d+)\} (.*)", each)
            for each in self.git.records("log", *flags, *names, "--")
        )
        return [LogEntry(row[1], row[2], int(row[3]), row[4]) for row in rows if row]

    def has_plain_index(self) -> bool:
        """Whether it surely has no submodule and no marked file. Asking git costs as much as a status."""
        index, size = self.read("index"), 32 if self.object_format == "sha256" else 20
        if not index.startswith(_INDEX_WITHOUT_EXTENDED_FLAGS) or self._shared_indexes:
            return False
        entry, offset = struct.Struct(f">24xI12x{size}xH"), 12
        for _ in range(int.from_bytes(index[8:12])):
            if offset + entry.size > len(index):
                return False
            mode, flags = entry.unpack_from(index, offset)
            if mode == 0o160000 or flags >= 0xFFF:  # above the length of its name lie the marks and the stage
                return False
            offset += (entry.size + flags + 8) & ~7
        return True

    def _parse(self, name: str) -> Configuration:
        found: Configuration = {}
        if text := self.read(name):
            for entry in self.git.records("config", "--file=-", "--no-includes", "--list", "-z", stdin=text):
                key, has_value, value = entry.partition("\n")
                found.setdefault(key, []).append(value if has_value else "true")
        return found

    def _link(self, present: set[str]) -> None:
        own, theirs = self.own, self.theirs
        (own / "HEAD").write_bytes(self.read("HEAD"))  # git takes a link here for a ref
        if os.path.islink(f"{theirs}/logs"):
            present = present - {"logs"}
        for name in present & {*OWN, *(() if self._common else SHARED)} - {"HEAD"}:
            (own / name).symlink_to(f"{theirs}/{name}")
        for name in self._shared_indexes:  # git touches one whenever it reads it
            (own / name).write_bytes(self.read(name))
        if "info" in present:
            (own / "info").mkdir()
            for name in RULES:
                (own / name).write_bytes(self.read(name))
        if self._common:
            (own / "commondir").write_bytes(os.fsencode(self._common.own))
            return
        (own / "config").write_bytes(self._formats())
        borrow(own / "objects", [f"{theirs}/objects"])

    def _formats(self) -> bytes:
        text = "[core]\nrepositoryformatversion = 1\n[extensions]\n"
        for key in self.configuration:
            if (name := key.removeprefix("extensions.")) in _FORMATS and self.setting(key).isalnum():
                text += f"{name} = {self.setting(key)}\n"
            elif name != key and name not in _HARMLESS:
                raise GitError(f"unknown repository extension: {name}")
        return text.encode()


def borrow(objects: Path, lenders: list[str]) -> None:
    """Make an object directory with no objects of its own."""
    (objects / "info").mkdir(parents=True)
    quoted = ("".join(f"\\{byte:03o}" for byte in os.fsencode(each)) for each in lenders)
    (objects / "info/alternates").write_bytes("".join(f'"{each}"\n' for each in quoted).encode())
