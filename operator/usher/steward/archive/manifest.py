"""What an archive says of itself in its first member, and what it may carry of a git directory."""

import json
import re
from dataclasses import asdict, dataclass, field

VERSION = 1

# All that an archive may configure. None of it names a program.
SETTING = re.compile(r"remote\..+\.url|branch\..+\.(remote|merge)|core\.(filemode|symlinks|autocrlf|eol)")
SPARSENESS = ("core.sparsecheckout", "core.sparsecheckoutcone")  # each checkout has its own
# What a merge, a rebase or the like keeps in a git directory while it is under way.
UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply")
STATE = (
    *UNDER_WAY,
    *("MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "REBASE_HEAD", "sequencer"),
    *("BISECT_START", "BISECT_TERMS", "BISECT_NAMES"),
)


class BadArchive(Exception):
    """It is truncated, altered, of a later version, or no salvage archive at all."""


@dataclass(frozen=True)
class Base:
    """The history that an archive leaves to a remote."""

    remote: str
    url: str
    commit: str


@dataclass(frozen=True)
class Repository:
    """Paths are relative to the tree, whose own is `.`."""

    git_directory: str
    work_trees: list[str | None]  # the main one, which a bare repository lacks, then the linked ones
    object_format: str
    base: Base | None
    has_work: bool


@dataclass(frozen=True)
class Manifest:
    path: str  # where the tree was
    packed_at: str  # RFC 3339
    about: dict[str, str] = field(default_factory=dict)  # the packer's own words, such as the request's name
    holds: list[str] = field(default_factory=list)  # for a person
    whole: bool = False  # git could not read the tree, so every file is there as it was
    repositories: list[Repository] = field(default_factory=list)
    version: int = VERSION

    def encode(self) -> bytes:
        return json.dumps(asdict(self), indent=2).encode() + b"\n"

    @classmethod
    def decode(cls, data: bytes) -> "Manifest":
        try:
            fields = json.loads(data)
            if (version := fields["version"]) != VERSION:
                raise BadArchive(f"it has version {version!r}, and this Usher reads only version {VERSION}")
            repositories = [
                Repository(**each | {"base": each["base"] and Base(**each["base"])})
                for each in fields["repositories"]
            ]
            found = cls(**fields | {"repositories": repositories})
            words = found.path, found.packed_at, *found.holds, *found.about.values()
            if not all(isinstance(each, str) for each in words):
                raise TypeError("text was expected")
            return found
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise BadArchive(f"its manifest cannot be understood ({error!r})") from None
