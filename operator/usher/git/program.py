"""Runs the git program with nothing but the settings that it is given."""

import os
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

_PROXIES = ("http_proxy", "https_proxy", "no_proxy")
_INHERITED = ("PATH", "SSL_CERT_FILE", *_PROXIES, *map(str.upper, _PROXIES))
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_ALLOW_PROTOCOL": "http:https:ssh:git",
}
_SETTINGS = (
    ("core.hooksPath", os.devnull),
    # By default git runs itself in each repository that it borrows from, under that one's configuration.
    ("core.alternateRefsCommand", "true"),
    ("safe.directory", "*"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("fetch.recurseSubmodules", "false"),
)

Settings = Iterable[tuple[str, str]]


class GitError(Exception):
    """In git's own words."""


class Change(NamedTuple):
    """What a path has become. A mode of zeros means that it was removed."""

    path: str
    mode: str
    object: str

    @property
    def removed(self) -> bool:
        return not int(self.mode)

    @property
    def is_repository(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True)
class Git:
    home: Path  # a directory that only this process writes
    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    settings: tuple[tuple[str, str], ...] = ()
    timeout: float | None = 1800

    def using(self, settings: Settings = (), /, **env: str) -> "Git":
        return replace(self, settings=(*self.settings, *settings), env={**self.env, **env})

    def at(self, directory: Path, work_tree: Path | None = None) -> "Git":
        """`directory` must be a git directory that Usher made, and that nobody else can write."""
        tree = {"GIT_WORK_TREE": str(work_tree)} if work_tree else {}
        return replace(self, cwd=work_tree or directory).using(GIT_DIR=str(directory), **tree)

    def __call__(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*args, stdin=stdin).stdout).removesuffix("\n")

    def holds(self, *args: str) -> bool:
        """For a command that answers no with the exit code 1."""
        return self.run(*args, codes=(0, 1)).returncode == 0

    def run(
        self, *args: str, stdin: bytes = b"", codes: tuple[int, ...] = (0,)
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            done = subprocess.run(
                ["git", *args],
                input=stdin,
                capture_output=True,
                cwd=self.cwd or self.home,
                env=self._environment(),
                timeout=self.timeout,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {args[0]} timed out after {self.timeout:.0f} seconds") from None
        if done.returncode not in codes:
            raise _failure(args[0], done.returncode, done.stderr)
        return done

    def stream(self, *args: str, stdin: bytes = b"") -> Iterator[bytes]:
        """The output as it comes, for one too large to hold. It has no time limit."""
        with _in_memory(stdin) as given, _in_memory(b"") as errors:
            pipes: dict[str, Any] = {"stdin": given, "stdout": subprocess.PIPE, "stderr": errors}
            with subprocess.Popen(
                ["git", *args], bufsize=0, cwd=self.cwd or self.home, env=self._environment(), **pipes
            ) as git:
                assert git.stdout
                while chunk := git.stdout.read(2**16):
                    yield chunk
            if git.returncode:
                errors.seek(0)
                raise _failure(args[0], git.returncode, errors.read(2**12))

    def records(self, *args: str, stdin: bytes = b"", end: bytes = b"\0") -> Iterator[str]:
        rest = b""
        for chunk in self.stream(*args, stdin=stdin):
            whole, found, rest = (rest + chunk).rpartition(end)
            if found:
                yield from os.fsdecode(whole).split(end.decode())

    def commit_of(self, name: str) -> str | None:
        found = self.run("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", codes=(0, 1))
        return found.stdout.decode().strip() or None

    def present(self, objects: Collection[str]) -> set[str]:
        """Those that the repository has."""
        rows = self("cat-file", "--batch-check=%(objectname)", stdin=lines(objects)) if objects else ""
        return set(rows.split("\n")).intersection(objects)

    def tree_of(self, commit: str) -> str:
        return self("rev-parse", f"{commit}^{{tree}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or self.holds("merge-base", "--is-ancestor", ancestor, commit)

    def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        flags = (f"-p{each}" for each in dict.fromkeys(parents))
        return self("commit-tree", *flags, tree, stdin=f"{message}\n".encode())

    def changes(self, old: str | None, new: str) -> list[Change]:
        """Between two trees or commits."""
        old = old or self("hash-object", "-t", "tree", "--stdin")
        fields = self("diff-tree", "-r", "-z", "--ignore-submodules=none", old, new).split("\0")[:-1]
        pairs = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        return [Change(path, line[1], line[3]) for line, path in pairs]

    def contents(self, names: Iterable[str]) -> Iterator[bytes]:
        """One object at a time, so that only one is in memory."""
        command, pipe = ["git", "cat-file", "--batch"], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=self.cwd, env=self._environment()) as git:
            assert git.stdin
            assert git.stdout
            for name in names:
                git.stdin.write(f"{name}\n".encode())
                git.stdin.flush()
                if len(header := git.stdout.readline().split()) != 3:
                    raise GitError(f"object {name} cannot be read")
                content = git.stdout.read(int(header[2]))
                git.stdout.read(1)
                yield content

    def _environment(self) -> dict[str, str]:
        settings = (*_SETTINGS, *self.settings)
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _ENVIRONMENT
        env |= {"HOME": str(self.home), "TMPDIR": str(self.home), "GIT_CONFIG_COUNT": str(len(settings))}
        # Without a git directory, git would take the settings of whichever repository holds `home`.
        env["GIT_CEILING_DIRECTORIES"] = str(self.home.parent)
        for number, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env | dict(self.env)


class Personal(Git):
    """In a person's own clone, `home`, with their own settings and credentials."""

    def _environment(self) -> dict[str, str]:
        # Many projects keep their hooks in the work tree, where an agent may have changed them.
        no_hooks = f"{os.environ.get('GIT_CONFIG_PARAMETERS', '')} 'core.hooksPath={os.devnull}'".strip()
        return {**os.environ, "LC_ALL": "C", "GIT_CONFIG_PARAMETERS": no_hooks, **self.env}


def lines(words: Iterable[str], end: str = "\n") -> bytes:
    """For git's standard input."""
    return os.fsencode("".join(each + end for each in words))


def _in_memory(content: bytes) -> BinaryIO:
    """Unlike a pipe it never fills, so neither side waits for the other."""
    file = open(os.memfd_create("git"), "w+b")  # noqa: SIM115
    file.write(content)
    file.seek(0)
    return file


def _failure(command: str, code: int, stderr: bytes) -> GitError:
    said = (line.strip() for line in stderr.decode(errors="backslashreplace").splitlines())
    kept = (line for line in said if line != "remote:" and not line.startswith(("hint:", "To ", "Cloning ")))
    words = " ".join(line.removeprefix("fatal: ").removeprefix("error: ") for line in kept if line)
    return GitError(words or f"git {command} exited with code {code}")
