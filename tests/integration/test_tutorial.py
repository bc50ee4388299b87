"""The tutorial's commands are still accepted. Running them takes minutes, so tests/agents does that."""

import re
import shlex
import string
import subprocess

import pytest
import typer

from tests.rig import tutorial
from tests.rig.process import REPO, binary
from usher import cli

COMMAND = re.compile(r"^(?P<line>[^\n]*?)(?: <<END\n(?P<stdin>.*?)^END)?$", re.MULTILINE | re.DOTALL)
# The reader's own programs, which can be told only that their files exist.
OTHERS = {"cp", "docker", "export", "git", "mkdir", "pip", "python", "python3", "rm", "source"}


def commands(variables):
    """Each one's words and standard input, with the variables filled in."""
    for step in tutorial.steps():
        text = string.Template(step.commands.replace("\\\n", "")).substitute(variables)
        for command in COMMAND.finditer(text):
            if words := shlex.split(command["line"], comments=True):
                yield words, command["stdin"]


def parse_as_usher(words):
    command = typer.main.get_command(cli.app)
    while hasattr(command, "get_command"):
        command = command.get_command(None, name := words.pop(0))
        assert command, f"There is no command {name}."
    command.make_context("usher", words)


def run(*command):
    done = subprocess.run(command, cwd=REPO, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_command_and_manifest_is_accepted(plane, tmp_path):
    def dry_run(manifests):
        (file := tmp_path / "manifests.yaml").write_text(manifests)
        assert plane.kubectl("create", "--dry-run=server", "--validate=strict", "--filename", file)

    (tmp_path / "key.txt").write_text("a-key")
    variables = {
        "SETUP": tmp_path,
        "PWD": tmp_path,
        "REGISTRY": "registry.example.com",
        "AGENT_IMAGE": "agent:1",
    }
    variables |= {"REPO_URL": "https://git.example.com/acme/shop", "GITEA_URL": "https://git.example.com"}
    values = []  # each upgrade reuses those before it

    for words, stdin in commands(variables):
        match words:
            case ["usher", *rest]:
                parse_as_usher(rest)
            case ["helm", "install" | "upgrade", release, chart, *flags]:
                values += [each for each in flags if each != "--reset-then-reuse-values"]
                dry_run(run(binary("helm"), "template", release, chart, "-stemplates/pool.yaml", *values))
            case ["helm", *rest]:
                run(binary("helm"), *rest, "--help")
            case ["kubectl", "apply", "--filename", "-"]:
                dry_run(stdin)
            case ["kubectl", "create", *_]:
                plane.kubectl(*words[1:], "--dry-run=server")
            case ["kubectl", *rest]:
                plane.kubectl(*rest, "--help")
            case ["make", target]:
                run("make", "--dry-run", target)
            case ["cat", file]:
                (tmp_path / file.removeprefix(">")).write_text(stdin)
            case [program, *rest]:
                assert program in OTHERS
                ours = [each for each in rest if re.match("(agents|examples|hack)/", each)]
                assert [each for each in ours if not (REPO / each).exists()] == []


def test_the_readme_shows_the_item_that_the_tutorial_runs():
    (item,) = re.findall(r"```yaml\n(.*?)```", (REPO / "README.md").read_text("utf-8"), re.DOTALL)

    assert any(item in step.commands for step in tutorial.steps())


@pytest.mark.parametrize(
    ("printed", "missing"),
    [
        ("a-91c2  took 1m5s\nmore\nsee http://127.0.0.1:9/pulls/1\n", None),
        ("a-91c2 took 5s\nsee http://127.0.0.1:9/pulls/2\n", "… http://127.0.0.1:#/pulls/1"),
        ("see http://127.0.0.1:9/pulls/1\na-91c2 took 5s\n", "… http://127.0.0.1:#/pulls/1"),
        ("", "a-# took #"),
    ],
)
def test_output_may_differ_from_the_page_only_in_what_varies(printed, missing):
    assert tutorial.first_missing("a-3f2a took 9s\n…\n… http://127.0.0.1:4000/pulls/1\n", printed) == missing
