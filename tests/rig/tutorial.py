"""docs/tutorial.md as steps. Each `sh` block is one, and a `text` block after it is what it prints."""

import re
from dataclasses import dataclass

from tests.rig.process import REPO

PAGE = REPO / "docs/tutorial.md"
_PART = re.compile(
    r"^#+ (?P<heading>[^\n]*)|^```(?P<language>\w*)\n(?P<text>.*?)^```", re.MULTILINE | re.DOTALL
)
# What differs from run to run: Gitea's port, the day, a length of time, and the end of a made-up name.
_VARIES = re.compile(r"(?<=127\.0\.0\.1:)\d+|\d{4}-\d\d-\d\d|\b(\d+[hms])+\b|(?<=\w-)[0-9a-f]{4,}\b")


@dataclass
class Step:
    heading: str
    commands: str
    shown: str = ""

    @property
    def needs_own_cluster(self):
        return "your own" in self.heading


def steps():
    found, heading = [], ""
    for part in _PART.finditer(PAGE.read_text("utf-8")):
        heading = part["heading"] or heading
        if part["language"] == "sh":
            found.append(Step(heading, part["text"]))
        elif part["language"] == "text":
            found[-1].shown += part["text"]
    return found


def first_missing(shown, printed):
    """The first line of `shown` that `printed` lacks, in that order, or None. A … stands for any text."""
    rest = iter(_plain(printed))
    for line in _plain(shown):
        pattern = ".*".join(re.escape(piece.strip()) for piece in line.split("…"))
        if line != "…" and not any(re.fullmatch(pattern, each) for each in rest):
            return line
    return None


def _plain(text):
    return [" ".join(line.split()) for line in _VARIES.sub("#", text).splitlines() if line.strip()]
