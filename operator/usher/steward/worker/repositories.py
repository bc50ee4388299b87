"""What all the checkouts of one repository share: its refs, its remotes and its reflogs."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from usher.git.shadows import LogEntry, Shadow
from usher.steward.findings import Head
from usher.steward.worker import gitdirs

BRANCHES = "refs/heads/"


class Peer(NamedTuple):
    """One remote, as git knows it."""

    urls: list[str]  # the one that it fetches from comes first
    tips: frozenset[str]  # of its remote-tracking refs


class Repository:
    def __init__(self, common: str, home: str) -> None:
        gitdirs.require_contained(common, home)
        self.common, self.shadow = common, Shadow(common)
        self.refs = self.shadow.refs()
        keys = (key.removeprefix("remote.") for key in self.shadow.configuration if key.startswith("remote."))
        names = [key.removesuffix(".url") for key in keys if key.endswith(".url")]
        self.peers = {
            name: Peer(list(self._urls(name)), frozenset(self._tips(name, names))) for name in names
        }
        addresses = (gitdirs.remote(url) for peer in self.peers.values() for url in peer.urls)
        self._remotes = tuple(sorted(set(filter(None, addresses)), key=str))

    @cached_property
    def log(self) -> list[LogEntry]:
        return self.shadow.log("--all")

    @cached_property
    def stashes(self) -> list[LogEntry]:
        """The newest first."""
        return self.shadow.log("refs/stash") if "refs/stash" in self.refs else []

    def default_branch(self, peer: str) -> str | None:
        """As the clone learned it. A repository that was only fetched into has not been told."""
        folder = f"refs/remotes/{peer}/"
        if (pointer := self.refs.get(f"{folder}HEAD")) and pointer.target:
            return pointer.target.removeprefix(folder)
        return None

    def head(self, named: str, commit: str | None) -> Head:
        branches = [named.removeprefix(BRANCHES)] if named.startswith("refs/") else []
        if branches:
            upstream = self.shadow.setting(f"branch.{branches[0]}.merge").removeprefix(BRANCHES)
            # A branch cut from the default branch tracks it too, without being that branch.
            defaults = {"main", "master", *map(self.default_branch, self.peers)}
            if upstream and upstream != branches[0] and upstream not in defaults:
                branches.append(upstream)
        return Head(self._remotes, tuple(branches), commit)

    def local_path(self, url: str) -> str | None:
        """Where an address leads, unless that is over the network."""
        if gitdirs.remote(url):
            return None
        base = self.common.removesuffix("/.git")
        return os.path.realpath(os.path.join(base, url.removeprefix("file://").replace("\0", "")))

    def _tips(self, name: str, names: list[str]) -> Iterator[str]:
        inner = tuple(f"refs/remotes/{each}/" for each in names if each.startswith(f"{name}/"))
        folders = f"refs/remotes/{name}/", f"refs/prefetch/remotes/{name}/"
        for each, ref in self.refs.items():
            if each.startswith(folders) and not each.startswith(inner) and not ref.target:
                yield ref.object

    def _urls(self, name: str) -> Iterator[str]:
        configuration = self.shadow.configuration
        urls, pushed_to = configuration[f"remote.{name}.url"], configuration.get(f"remote.{name}.pushurl")
        yield from (self._rewritten(url, "insteadof") or url for url in urls)
        if not pushed_to:
            yield from filter(None, (self._rewritten(url, "pushinsteadof") for url in urls))
        for url in (self._rewritten(url, "insteadof") or url for url in pushed_to or ()):
            # A mere word, such as no_push, is how people forbid pushes.
            if "/" in url or ":" in url or os.path.exists(self.local_path(url) or ""):
                yield url

    def _rewritten(self, url: str, setting: str) -> str | None:
        rules = (
            (len(prefix), key.removeprefix("url.").removesuffix(f".{setting}"))
            for key, prefixes in self.shadow.configuration.items()
            if key.startswith("url.") and key.endswith(f".{setting}")
            for prefix in prefixes
            if url.startswith(prefix)
        )
        length, start = max(rules, default=(0, ""))
        return start + url[length:] if start else None
