import pytest

from usher.git import remotes
from usher.git.program import GitError
from usher.workspace import branches, secrets, summaries

CHOICES = {
    "a new branch": ({}, "fix"),
    "one without a pull request": ({"fix": False}, "fix"),
    "one that was merged and kept": ({"fix": True}, "fix-2"),
    "its open successor": ({"fix": True, "fix-2": False}, "fix-2"),
    "after several": ({"fix": True, "fix-2": True, "fix-3": True}, "fix-4"),
    "not another task's, with a number of its own": ({"fix": True, "fix-482": False}, "fix-2"),
    "not a stranger's that only looks like a successor": ({"fix-2": False}, "fix"),
}


@pytest.mark.parametrize(("finished", "chosen"), CHOICES.values(), ids=CHOICES)
def test_the_branch_is(finished, chosen):
    assert branches.choose("fix", finished, lambda name: finished.get(name, False)) == chosen


def test_an_open_successor_is_continued_after_the_first_branch_was_deleted():
    assert branches.choose("fix", ["fix-2"], lambda name: name == "fix") == "fix-2"


@pytest.mark.parametrize(
    "pattern", [".github/workflows/", ".github/workflows", "/.github/workflows", "./.GitHub/workflows/ "]
)
def test_a_protected_path_means_the_same_however_it_is_typed(pattern):
    paths = [".github/workflows/ci.yml", ".github", ".github/workflows-notes.md", ".github/CODEOWNERS"]
    assert [branches.is_protected(each, [pattern]) for each in paths] == [True, True, False, False]


@pytest.mark.parametrize(
    ("path", "content", "is_one"),
    [
        ("web/.env.production", b"A=1", True),
        (".env.local.example", b"A=", False),
        ("id_ed25519.pub", b"ssh-ed25519 AAAA", False),
        ("tls.pem", b"-----BEGIN CERTIFICATE-----\r\nx\r\n-----BEGIN EC PRIVATE KEY-----\r\n", True),
        ("ca.pem", b"-----BEGIN CERTIFICATE-----\n", False),
        ("parser.py", b'HEADER = """\n-----BEGIN PRIVATE KEY-----\n"""', False),
    ],
)
def test_what_is_plainly_a_credential(path, content, is_one):
    assert secrets.is_credential(path, content) == is_one


def test_a_first_line_that_is_too_long_for_a_title_is_whole_in_the_body():
    title, body = summaries.of("", "word " * 40 + "end\nMore.", "fix", [])
    assert (len(title), body.endswith("end\n    More.")) == (120, True)


def test_a_blank_summary_and_input_still_give_a_title():
    assert summaries.of(" \n", "#", "fix", []).title == "The work of fix"


@pytest.mark.parametrize(
    ("words", "passes"),
    [
        ("unable to access 'x': The requested URL returned error: 503", True),
        ("unable to access 'x': The requested URL returned error: 429", True),
        ("ssh: connect to host x port 22: Connection refused Could not read from remote repository.", True),
        ("RPC failed; curl 56 GnuTLS recv error (-54): Error in the pull function.", True),
        ("remote: fatal error in commit_refs ! [remote rejected] x -> y (failure)", True),
        ("remote: GitLab: Internal API unreachable ! [remote rejected] x (pre-receive hook declined)", True),
        ("RPC failed; HTTP 413 curl 22 the remote end hung up unexpectedly", False),
        ("git@x: Permission denied (publickey). Could not read from remote repository.", False),
        ("ERROR: Repository not found. Could not read from remote repository.", False),
        ("unable to access 'x': server certificate verification failed.", False),
        ("remote: lint timed out ! [remote rejected] x -> y (pre-receive hook declined)", False),
        ("error: Internal Server Connection Error ! [remote rejected] (pre-receive hook declined)", True),
    ],
)
def test_an_outage_is_told_from_a_refusal(words, passes):
    assert remotes.may_pass(GitError(words)) == passes
