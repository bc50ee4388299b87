"""GitHub may refuse an App's token for some seconds after making it, until its replicas have heard of it."""

import re
import subprocess
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from usher.forges.protocol import ForgeError, Unavailable
from usher.git import remotes
from usher.git.program import Git, GitError

T = TypeVar("T")

_PAUSES = 1, 2, 4  # GitHub's own client, Octokit, allows five seconds
_REFUSALS = HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND
_NOT_FOUND = re.compile(r"repository '\S+' not found")


def patiently(action: Callable[[], T]) -> T:
    """With the same token, since another would be as new."""
    for pause in _PAUSES:
        try:
            return action()
        except (GitError, ForgeError) as error:
            if not _refuses_the_token(error):
                raise
        time.sleep(pause)
    return action()


class PatientGit(Git):
    def run(
        self, *args: str, stdin: bytes = b"", codes: tuple[int, ...] = (0,)
    ) -> subprocess.CompletedProcess[bytes]:
        return patiently(partial(super().run, *args, stdin=stdin, codes=codes))


def _refuses_the_token(error: GitError | ForgeError) -> bool:
    if isinstance(error, GitError):
        return remotes.refused_login(error) or bool(_NOT_FOUND.search(str(error)))
    return error.status in _REFUSALS and not isinstance(error, Unavailable)
