"""Packs a tree into a salvage archive: all that exists nowhere else, and little more."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import IO

from usher.api import times
from usher.git.program import GitError
from usher.steward import files
from usher.steward.archive import manifest, tarball
from usher.steward.archive.manifest import Manifest
from usher.steward.findings import Packed, Target, Unreadable, within
from usher.steward.worker import bases, changes, copying, trees
from usher.steward.worker.inspection import Inspection, Scan
from usher.steward.worker.recording import Recording
from usher.steward.worker.work import Part, Work

_PLACELESS = "usher-salvaged"  # for a git directory or a checkout that has no place in the tree


def pack(
    scan: Scan, target: Target, saved: Collection[str], destination: str, about: Mapping[str, str]
) -> Packed:
    """The archive has no name until it is synced and verified, so a failure leaves nothing behind."""
    scan.repositories.clear()
    inspection = Inspection(scan, target, saved)
    found, work = inspection.found, inspection.work
    if work is None or found.unreadable:
        raise Unreadable(found.unreadable or found.protected or "it is not there")
    now = times.format_time(times.now())
    label = Manifest(work.tree.path, now, dict(about), found.holds, whole=bool(work.broken))
    parent, name = os.path.split(destination)
    with files.directory(parent) as folder, copying.unnamed(folder) as file:
        try:
            _write(file, folder, work, label)
        except GitError:  # over an object that only packing had to read
            file.seek(0)
            file.truncate()
            _write(file, folder, work, replace(label, whole=True))
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # so that it is read back from the disk
        tarball.verify(file)
        if trees.walk(work.tree.path, {}).fingerprint != work.tree.fingerprint:
            raise Unreadable("it changed while it was being packed")
        files.remove(name, folder)
        os.link(f"/proc/self/fd/{file.fileno()}", name, dst_dir_fd=folder, follow_symlinks=True)
        os.fsync(folder)
        return Packed(os.fstat(file.fileno()).st_size, work.tree.fingerprint)


def _write(file: IO[bytes], folder: int, work: Work, label: Manifest) -> None:
    top, groups = work.tree.path, _by_repository(work, whole=label.whole)
    described = [_describe(work, number, parts) for number, parts in enumerate(groups, 1)]
    with tarball.writing(file, replace(label, repositories=described)) as writer:
        for number, (parts, each) in enumerate(zip(groups, described, strict=True), 1):
            Recording(writer, number, parts, each).write(folder)
        if label.whole:
            rebuilt = {f"{part.checkout.path}/.git" for parts in groups for part in parts}
            paths = copying.below(top, but=rebuilt)
        else:
            paths = _own_files(work)
        for path in paths:
            name = os.path.basename(path) if path == top else path.removeprefix(f"{top}/")
            copying.add(writer, f"{tarball.FILES}/{name}", path)


def _by_repository(work: Work, *, whole: bool) -> list[list[Part]]:
    """The main checkout first. Even a whole tree's files do not include a git directory outside it."""
    groups: dict[str, list[Part]] = {}
    for part in sorted(work.parts, key=lambda each: each.checkout.linked):
        common = part.checkout.common
        if part.checkout.place not in work.broken and not (whole and within(common, work.tree.path)):
            groups.setdefault(common, []).append(part)
    return list(groups.values())


def _describe(work: Work, number: int, parts: list[Part]) -> manifest.Repository:
    def place(count: int, path: str | None) -> str:
        return os.path.relpath(path, work.tree.path) if path else f"{_PLACELESS}/{number}-{count}"

    main, has_work = parts[0], any(each.has_work for each in parts)
    work_trees: list[str | None] = [place(count, each.checkout.path) for count, each in enumerate(parts, 1)]
    if main.checkout.path or main.checkout.linked or main.changes.staged or main.under_way:
        git_directory = os.path.normpath(f"{work_trees[0]}/.git")
    else:
        # Registrations are numbered anew, and git would prune what lay in one of the old.
        common, top = main.checkout.common, work.tree.path
        has_place = within(common, top) and "/worktrees/" not in common.removeprefix(top)
        git_directory, work_trees[0] = place(1, common if has_place else None), None
    base = bases.choose(main, work.home, has_work=has_work)
    return manifest.Repository(git_directory, work_trees, main.shadow.object_format, base, has_work)


def _own_files(work: Work) -> Iterator[str]:
    """Those outside any repository, and in each checkout those that the index cannot give back."""
    repositories = set(work.repositories)
    yield from copying.below(work.tree.path, but=repositories, caches=False)
    for part in (each for each in work.parts if each.checkout.path):
        top = part.checkout.path
        skipped = (path for letter, _, path in changes.marks(part.shadow.git) if letter in "Ss")
        tracked = (f"{top}/{path}" for path in dict.fromkeys([*part.changes.changed, *skipped]))
        yield from filter(copying.is_file, tracked)
        for path in work.untracked(part):
            yield from copying.below(f"{top}/{path}", but=repositories)
