"""Removal in steps that survive a crash: a note, a rename into the trash, the deletion, the git steps."""

import contextlib
import errno
import json
import os

from usher.steward import files
from usher.steward.findings import Chore, Head, Registration, Remote

_NOTE = ".json"
_BESIDE = ".trash-"  # in the root, where a rename needs no free byte or inode
_FULL = (errno.ENOSPC, errno.EDQUOT)


class Trash:
    def __init__(self, root: str) -> None:
        self._root, self._path = root, f"{root}/.trash"  # no namespace can have this name
        self._unwritten: dict[str, Chore] = {}

    def take(self, path: str, identity: tuple[int, int], chore: Chore) -> None:
        try:
            self._write(chore)
            _move(path, identity, self._path, chore.name)
        except OSError as error:
            if error.errno not in _FULL:
                raise
            # A crash before there is room for the note leaves a stale registration, which keeps nothing.
            _move(path, identity, self._root, _BESIDE + chore.name)
            self._unwritten[chore.name] = chore

    def leftovers(self) -> list[str]:
        beside = [name.removeprefix(_BESIDE) for name in os.listdir(self._root) if name.startswith(_BESIDE)]
        return [name for name in self._names() + beside if "." not in name]

    def delete(self, name: str) -> None:
        for folder, entry in (self._path, name), (self._root, _BESIDE + name):
            if os.path.lexists(f"{folder}/{entry}"):
                with files.directory(folder) as inside:
                    files.remove(entry, inside)
        if name in self._unwritten:
            with contextlib.suppress(OSError):  # others may have filled the room at once
                self._write(self._unwritten[name])
                del self._unwritten[name]

    def chores(self) -> tuple[list[Chore], list[str]]:
        """Those that are noted, and where each note that cannot be read has just been set aside."""
        chores, set_aside = dict(self._unwritten), []
        for path in (f"{self._path}/{name}" for name in self._names() if name.endswith(_NOTE)):
            try:
                chore = _parse(files.read(path, most=2**24) or "")
                if os.path.basename(path) != chore.name + _NOTE:
                    raise ValueError("it is about another removal")
                chores[chore.name] = chore
            except (OSError, ValueError, TypeError):
                os.rename(path, aside := f"{path}.unreadable")
                set_aside.append(aside)
        return list(chores.values()), set_aside

    def done(self, chore: Chore) -> None:
        self._unwritten.pop(chore.name, None)
        self.delete(chore.name + _NOTE)

    def _names(self) -> list[str]:
        return sorted(os.listdir(self._path)) if os.path.isdir(self._path) else []

    def _write(self, chore: Chore) -> None:
        files.make_directory(self._path, 0o700)
        if chore.registrations:
            with open(f"{self._path}/.note", "w") as note:
                json.dump(chore, note)
                note.flush()
                os.fsync(note.fileno())
            os.rename(note.name, f"{self._path}/{chore.name}{_NOTE}")


def _move(path: str, identity: tuple[int, int], folder: str, new_name: str) -> None:
    parent, name = os.path.split(os.path.normpath(path))
    with files.directory(parent) as source, files.directory(folder) as destination:
        status = os.stat(name, dir_fd=source, follow_symlinks=False)
        if (status.st_dev, status.st_ino) != identity:
            raise OSError("it was replaced after it was judged")
        os.rename(name, new_name, src_dir_fd=source, dst_dir_fd=destination)


def _parse(note: str) -> Chore:
    name, namespace, noted = json.loads(note)
    registrations = []
    for checkout, common, entry, (remotes, branches, commit), branch in noted:
        head = Head(tuple(Remote(*each) for each in remotes), tuple(branches), commit)
        registrations.append(Registration(checkout, common, entry, head, branch))
    return Chore(name, namespace, registrations)
