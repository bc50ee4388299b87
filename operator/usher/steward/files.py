"""File operations for a root process among files that others write. None follows a symlink."""

import contextlib
import errno
import itertools
import os
import stat
import uuid
from collections.abc import Iterator

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_DEEPEST = 64
_BATCH = 20_000


@contextlib.contextmanager
def directory(path: str, inside: int | None = None) -> Iterator[int]:
    """Open it one name at a time, so that no part of the path can be swapped for a link."""
    fd = os.open("/", _DIRECTORY) if inside is None else os.dup(inside)
    try:
        for name in filter(None, path.split("/")):
            if name == "..":
                raise OSError(errno.EINVAL, "the path leads upwards")
            fd, parent = os.open(name, _DIRECTORY, dir_fd=fd), fd
            os.close(parent)
        yield fd
    finally:
        os.close(fd)


@contextlib.contextmanager
def listing(path: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor, so that each entry's stat looks up one name and not the whole path."""
    fd = os.open(path, _DIRECTORY)
    try:
        with os.scandir(fd) as entries:
            yield entries
    finally:
        os.close(fd)


def read(path: str, inside: int | None = None, most: int = 2**16) -> str | None:
    """A small regular file's text, or None if there is none. A FIFO does not block it."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=inside)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        status = os.fstat(fd)
        if not stat.S_ISREG(status.st_mode) or status.st_size > most:
            raise OSError(errno.EINVAL, "not a small regular file", path)
        return os.fsdecode(os.read(fd, status.st_size))
    finally:
        os.close(fd)


def make_directory(path: str, mode: int) -> None:
    parent, name = os.path.split(path)
    with directory(parent) as inside:
        if not os.access(name, os.F_OK, dir_fd=inside, follow_symlinks=False):
            # Under another name first, so that nobody finds it with the umask's mode.
            draft = f".{uuid.uuid4().hex}"
            os.mkdir(draft, 0o700, dir_fd=inside)
            with directory(draft, inside) as made:
                os.fchmod(made, mode)
            os.rename(draft, name, src_dir_fd=inside, dst_dir_fd=inside)


def remove(name: str, inside: int) -> None:
    """Remove a file or a tree. It enters no other file system."""
    try:
        os.unlink(name, dir_fd=inside)
    except FileNotFoundError:
        return
    except IsADirectoryError:
        with directory(name, inside) as top:
            _empty(top, top, os.fstat(inside).st_dev, 0)
        os.rmdir(name, dir_fd=inside)


def _empty(fd: int, top: int, device: int, depth: int) -> None:
    if os.fstat(fd).st_dev != device:
        raise OSError(errno.EXDEV, "it holds a mount")
    while True:
        with os.scandir(fd) as scan:
            # In inode order, which is kinder to a disk.
            batch = sorted(
                (each.inode(), each.name, each.is_dir(follow_symlinks=False))
                for each in itertools.islice(scan, _BATCH)
            )
        if not batch:
            return
        for _, name, is_directory in batch:
            if not is_directory:
                os.unlink(name, dir_fd=fd)
            elif depth >= _DEEPEST:
                # Moved to the top for a later round, so that depth costs neither stack nor descriptors.
                os.rename(name, uuid.uuid4().hex, src_dir_fd=fd, dst_dir_fd=top)
            else:
                child = os.open(name, _DIRECTORY, dir_fd=fd)
                try:
                    _empty(child, top, device, depth + 1)
                finally:
                    os.close(child)
                os.rmdir(name, dir_fd=fd)
