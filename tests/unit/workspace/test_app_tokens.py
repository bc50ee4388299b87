"""Which refusals of a new token are worth another try."""

import pytest

from usher.forges.protocol import ForgeError, Unavailable
from usher.git.program import GitError
from usher.workspace import app_tokens

URL = "https://github.com/acme/shop/"


@pytest.mark.parametrize(
    ("error", "tries"),
    [
        (GitError(f"Repository not found. repository '{URL}' not found"), 4),
        (GitError(f"Authentication failed for '{URL}'"), 4),
        (ForgeError("GitHub answered 401", 401), 4),
        (GitError("[remote rejected] agent/x (protected branch hook declined)"), 1),
        (ForgeError("GitHub answered 422", 422), 1),
        (Unavailable("GitHub's rate limit is used up", 403), 1),
    ],
    ids=str,
)
def test_only_a_refusal_of_the_token_is_tried_again_and_not_for_ever(monkeypatch, error, tries):
    monkeypatch.setattr(app_tokens, "_PAUSES", (0, 0, 0))
    tried = []

    def action():
        tried.append(error)
        raise error

    with pytest.raises(type(error)):
        app_tokens.patiently(action)
    assert len(tried) == tries
