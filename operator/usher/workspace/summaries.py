"""The title and the body of a pull request. The title is also the message of Usher's commits. Pure.

An input may be a stranger's, and a forge acts on words with the rights of whoever published them.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from usher.api import delivery, text

LONGEST = 50_000
_TITLE = 120
_NO_SUMMARY = "The agent wrote no summary. From its task:"
_JOINER = "\N{WORD JOINER}"  # which has no width
# A code block is not enough: titles and commit messages have none, and a merge may copy the body into one.
_ACTED_ON = re.compile(
    r"""
    (?<![a-z0-9]) @ (?=\w)
    | (?: [#!] | GH- | /(?:issues|pulls?|merge_requests|work_items|incident)/ ) (?=\d)
    | \[ (?= (?:skip|no)[ _-](?:ci|actions)\] | (?:ci|actions)[ _-]skip\] )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


class Summary(NamedTuple):
    title: str
    body: str


def of(written: str, prompt: str, item: str, left_out: Sequence[str], closes: int | None = None) -> Summary:
    """From what the agent has `written`, or else from its prompt. The first line is the title."""
    own = _clean(written)
    whole = own or _task(_clean(prompt))
    first, _, rest = whole.partition("\n")
    title = " ".join(text.printable(first.lstrip("# "), keep="\t").split()) or f"The work of {item}"
    title = title if own else _inert(title)
    body = rest.strip() if len(title) <= _TITLE else whole
    if body and not own:
        body = _quoted(_NO_SUMMARY, body)
    # First, where no code block that the text leaves open can hide it from the forge.
    parts = [f"Closes #{closes}" if closes else "", text.clip(body, LONGEST)]
    if left_out:
        parts.append(_quoted("Usher left these out:", "\n".join(left_out[:50])))
    return Summary(text.clip(title, _TITLE), "\n\n".join(filter(None, parts)))


def is_written(written: str) -> bool:
    return bool(_clean(written))


def _clean(words: str) -> str:
    return re.sub("\r\n?", "\n", words.replace("\0", "")).strip()


def _task(prompt: str) -> str:
    """Without what follow-ups have added. That holds logs, which fewer people may be allowed to read."""
    return prompt.partition(delivery.EARLIER_RUN)[0].partition(delivery.INPUT_CUT)[0]


def _inert(words: str) -> str:
    """It looks the same, but mentions no one, closes nothing and turns off no checks."""
    return _ACTED_ON.sub(rf"\g<0>{_JOINER}", words)


def _quoted(lead: str, words: str) -> str:
    """An indented block, in which nothing is markup. Unlike a fence, no line can end it."""
    return f"{lead}\n\n" + re.sub("(?m)^(?=.)", "    ", _inert(words))
