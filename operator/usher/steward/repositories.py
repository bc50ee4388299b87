"""Reads git state through libgit2, which runs no hook, filter or monitor that a repository configures."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pygit2
from pygit2 import Oid, Repository
from pygit2.enums import ConfigLevel, Option, RepositoryOpenFlag, RepositoryState
from pygit2.ffi import C

from usher.steward import gitdirs
from usher.steward.findings import Head, Remote, Unreadable, overlaps, within

_ASSUME_UNCHANGED, _SKIP_WORKTREE = 0x8000, 0x4000
_BRANCH = "refs/heads/"


def configure() -> None:
    pygit2.option(Option.SET_OWNER_VALIDATION, False)  # the runs own the repositories
    pygit2.option(Option.SET_CACHE_MAX_SIZE, 8 * 2**20)
    pygit2.option(Option.SET_MWINDOW_SIZE, 4 * 2**20)
    pygit2.option(Option.SET_MWINDOW_MAPPED_LIMIT, 16 * 2**20)
    for level in ConfigLevel.SYSTEM, ConfigLevel.XDG, ConfigLevel.GLOBAL:
        pygit2.option(Option.SET_SEARCH_PATH, level, "")


@contextlib.contextmanager
def opened(path: str, *, bare: bool = False) -> Iterator[Repository]:
    flags = RepositoryOpenFlag.NO_SEARCH
    repo = Repository(path, flags | RepositoryOpenFlag.BARE | RepositoryOpenFlag.NO_DOTGIT if bare else flags)
    try:
        if not bare and os.path.realpath(repo.workdir or "/") != path:
            raise Unreadable(f"the repository at {path} has its work tree elsewhere")
        yield repo
    finally:
        repo.free()


class Copy(NamedTuple):
    """One remote, and the commits that it is known to have."""

    remote: Remote | None
    local_path: str | None
    tips: frozenset[Oid]

    def outlives(self, target: str) -> bool:
        """A remote on this disk is no copy if it goes with the target, or has gone."""
        path = self.local_path
        return path is None or (not within(path, target) and os.path.isdir(path))


def copies(repo: Repository, common: str) -> list[Copy]:
    tracking = [name for name in repo.references if name.startswith("refs/remotes/")]
    base = os.path.dirname(common) if common.endswith("/.git") else common
    found = []
    for each in repo.remotes:
        targets = (
            repo.references[name].target for name in tracking if name.startswith(f"refs/remotes/{each.name}/")
        )
        tips = frozenset(target for target in targets if isinstance(target, Oid))
        for url in {each.url, each.push_url} - {None}:
            remote = gitdirs.remote(str(url))
            local = None if remote else os.path.realpath(os.path.join(base, str(url).removeprefix("file://")))
            found.append(Copy(remote, local, tips))
    return found


def head(repo: Repository, remotes: Iterable[Copy]) -> Head:
    target = repo.lookup_reference("HEAD").target
    branches = [target.removeprefix(_BRANCH)] if isinstance(target, str) else []
    if branches and (upstream := f"branch.{branches[0]}.merge") in (config := repo.config):
        # A branch cut from the default branch tracks it too, without being that branch.
        name = str(config[upstream]).removeprefix(_BRANCH)
        branches += [name] if name != branches[0] and name not in default_branches(repo) else []
    commit = None if repo.head_is_unborn else str(repo.head.target)
    return Head(tuple(sorted({each.remote for each in remotes if each.remote})), tuple(branches), commit)


def default_branches(repo: Repository) -> set[str]:
    pointers = (repo.references.get(f"refs/remotes/{name}/HEAD") for name in repo.remotes.names())
    return {"main", "master"} | {str(each.target).split("/", 3)[-1] for each in pointers if each}


def changed(repo: Repository, under: str = "") -> str | None:
    """A modified or untracked file, in the whole work tree or in one part of it."""
    if not under and repo.state() != RepositoryState.NONE:
        return "a merge, rebase or bisection that is under way"
    paths = (path.rstrip("/") for path in repo.status("all" if under else "normal"))
    for path in (*paths, *_hidden_changes(repo)):
        if not under or overlaps(path, under):
            return f"the modified or untracked {path}"
    return None


def _hidden_changes(repo: Repository) -> Iterator[str]:
    """Status trusts files marked assume-unchanged or skip-worktree. pygit2 shows the marks only to C."""
    index: Any = repo.index
    entry_at: Any = C.git_index_get_byindex
    for position in range(len(index)):
        marks = entry_at(index._index, position)
        if marks.flags & _ASSUME_UNCHANGED or marks.flags_extended & _SKIP_WORKTREE:
            entry = index[position]
            path = os.path.join(repo.workdir, entry.path)
            regular = os.path.isfile(path) and not os.path.islink(path)
            if os.path.lexists(path) and not (regular and pygit2.hashfile(path) == entry.id):
                yield entry.path


def own_refs(repo: Repository) -> Iterator[tuple[str, Oid]]:
    """Every ref that goes with a git directory. Any older stash implies refs/stash."""
    for name in "HEAD", *repo.references:
        target = repo.lookup_reference(name).target
        if isinstance(target, Oid) and not name.startswith(("refs/remotes/", "refs/prefetch/")):
            yield name, target


def private_refs(gitdir: str) -> bool:
    """Whether a linked worktree has refs of its own, such as refs/worktree/."""
    return any(names for _, _, names in os.walk(f"{gitdir}/refs"))


def reached(repo: Repository, target: Oid, saved: Iterable[frozenset[Oid]]) -> bool:
    groups = list(saved)
    if any(target in tips for tips in groups):
        return True
    try:
        walker = repo.walk(repo[target].peel(pygit2.Commit).id)
    except pygit2.InvalidSpecError:  # a tag of a blob or a tree
        return False
    for tip in frozenset().union(*groups):
        if tip in repo:
            walker.hide(tip)
    return next(walker, None) is None
