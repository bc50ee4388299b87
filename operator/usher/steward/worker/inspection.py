"""Everything that the disk says about one path. It writes nothing there."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from usher.api import text, workspaces
from usher.steward.findings import Findings, Layout, Registration, Target, Unreadable, overlaps, within
from usher.steward.worker import gitdirs, processes, trees
from usher.steward.worker.processes import Inode
from usher.steward.worker.repositories import Repository
from usher.steward.worker.work import Part, Work

_MOST_LINES = 20


@dataclass
class Scan:
    """What all the judgements of one pass share: one process scan, and the repositories that stay."""

    layout: Layout
    mounts: list[str]
    held: Mapping[Inode, int]
    doubt: str | None = None
    repositories: dict[str, Repository] = field(default_factory=dict)
    dependents: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # by namespace


def scan_node(layout: Layout) -> Scan:
    mounts = processes.mount_points()
    try:
        return Scan(layout, mounts, processes.held())
    except Unreadable as error:
        return Scan(layout, mounts, {}, str(error))


class Inspection:
    """`saved` has ids that the caller knows to be safe elsewhere. Those that a repository lacks do no harm.

    A commit saves all that it reaches. A tree saves the uncommitted files of a checkout that add up to it.
    """

    def __init__(self, scan: Scan, target: Target, saved: Collection[str]) -> None:
        self.found = Findings(unreadable=scan.doubt)
        self.work: Work | None = None  # if it got as far as asking git
        self._scan, self._target = scan, target
        self._saved = frozenset(filter(str.isalnum, saved))
        self._home, self._path = f"{scan.layout.root}/{target.namespace}", os.path.normpath(target.path)
        try:
            self._run()
        except Unreadable as error:
            self.found.unreadable = str(error)
        except OSError as error:
            self.found.unreadable = f"{error.strerror or error}: {str(error.filename or target.path)[:200]}"

    def _run(self) -> None:
        found, real = self.found, os.path.realpath(self._target.path)
        found.outside = not within(real, self._home)
        if found.outside:
            return
        if real != self._path or os.path.islink(real) or os.path.islink(os.path.dirname(real)):
            found.protected = (
                "It is reached through a symlink, which the steward never follows. Name its real path."
            )
            return
        try:
            status = os.lstat(real)
        except (FileNotFoundError, NotADirectoryError):
            found.gone = True
            return
        found.identity, found.protected = (status.st_dev, status.st_ino), self._protection()
        if found.protected:
            return
        tree = trees.walk(real, self._scan.held)
        found.bytes, found.fingerprint = tree.bytes, tree.fingerprint
        found.in_use = f"Process {tree.holder} is using it" if tree.holder else None
        with_git = (each for each in self._ancestors() if os.path.lexists(f"{each}/.git"))
        around = (gitdirs.checkout(each, self._home) for each in with_git)
        work = Work(tree, next(filter(None, around), None), self._home, self._scan.repositories)
        found.protected = self._needed(work)
        if not found.protected:
            work.read(self._saved)
            self.work = work
            self._report(work)

    def _ancestors(self) -> list[str]:
        """Those inside the namespace's part of the root, nearest first."""
        names = self._path.removeprefix(self._home).split("/")
        return [self._home + "/".join(names[:count]) for count in range(len(names) - 1, 0, -1)]

    def _protection(self) -> str | None:
        layout, path = self._scan.layout, self._path
        configured = (os.path.normpath(os.path.join(self._home, each)) for each in layout.protected)
        repos = [] if self._target.unused else [workspaces.repos(layout.root, self._target.namespace)]
        for protected in *repos, workspaces.salvage(layout.root, self._target.namespace), *configured:
            if overlaps(path, protected):
                return f"{protected} is protected, with all that is above or below it."
        if any(within(mount, path) for mount in self._scan.mounts):
            return "It holds a mount. It goes once that is unmounted."
        named_git = ".git" in path.removeprefix(self._home).split("/")
        if named_git or any(map(gitdirs.is_gitdir, self._ancestors())):
            return "It is part of a git directory. Name the whole checkout."
        if self._target.kind == "Worktree" and os.path.isdir(f"{path}/.git"):
            return "It is a main checkout, not a linked worktree. To remove it, file it as another kind."
        return None

    def _needed(self, work: Work) -> str | None:
        for each in work.checkouts:
            if each.linked and gitdirs.is_locked(each.gitdir):
                return f"{each.path} is locked. It goes after `git worktree unlock`."
        if not work.gitdirs:
            return None
        if self._home not in self._scan.dependents:
            self._scan.dependents[self._home] = trees.dependents(self._home, self._scan.mounts)
        for other, needs in self._scan.dependents[self._home]:
            if work.goes(needs) and not work.goes(other) and os.path.exists(other):
                if needs.endswith("/objects"):
                    return f"{other} borrows objects from it. It goes once that is removed."
                return f"Another worktree hangs from it. It goes once {other} is removed."
        return None

    def _report(self, work: Work) -> None:
        found, parts = self.found, [*work.parts, *filter(None, [work.enclosing])]
        found.heads = [each.head for each in parts]
        changed = [f"git cannot read {path}: {why}" for path, why in work.broken.items()]
        changed += [line for each in parts for line in _changed(each)]
        unpushed = [line for each in parts for line in _unpushed(each)]
        changed, unpushed = (
            [text.clip(text.printable(line), 400) for line in each] for each in (changed, unpushed)
        )
        found.changed, found.unpushed = next(iter(changed), None), next(iter(unpushed), None)
        found.holds = _few(unpushed) + _few(changed)
        # What git could not read may lie in a registration, which then stays.
        for part in () if work.broken else work.parts:
            checkout, head = part.checkout, part.head
            if checkout.path and checkout.linked and not part.goes:
                branch = head.branches[0] if head.branches and "HEAD" not in part.unsaved else None
                name = os.path.basename(checkout.gitdir)
                found.registrations.append(Registration(checkout.path, checkout.common, name, head, branch))


def _few(lines: list[str]) -> list[str]:
    most = _MOST_LINES // 2
    return lines if len(lines) <= most else [*lines[: most - 1], "and more like these"]


def _changed(part: Part) -> Iterator[str]:
    where = part.checkout.place
    if part.under_way:
        yield f"{where} has a merge, rebase or bisection that is under way"
    for path in part.files:
        yield f'{where} has the modified or untracked "{path}"'


def _unpushed(part: Part) -> Iterator[str]:
    where = part.checkout.place
    for name, ref in part.unsaved.items():
        if ref.type != "commit":
            yield f"{name} of {where} is a {ref.type} that no remote is known to have"
        elif name != "HEAD":
            yield f"{name} of {where} has commits that no remote has"
        elif part.named not in part.unsaved:
            yield f"{part.named if part.head.branches else name} of {where} has commits that no remote has"
    if part.lfs:
        yield f"{where} has the content of {len(part.lfs)} LFS files that no remote is known to have"
