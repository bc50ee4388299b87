"""docs/tutorial.md, typed in block by block on a practice ground of its own."""

import os
import re
import shlex
import signal
import subprocess
import time
import urllib.request

import pytest

from tests.e2e.cluster import PATIENCE, Cluster
from tests.rig import tutorial
from tests.rig.process import REPO

# A reader who looks too early looks again.
ONLY_LOOKS = re.compile(r"(usher (why|list|seats|spend|doctor|repo list)\b.*\n)+")


class Shell:
    """Keeps its variables from one block to the next. It never reaches a cluster of the machine's user."""

    def __init__(self, directory):
        self.ground, self._variables = directory / "practice", directory / "variables"
        self._variables.write_text("export KUBECONFIG=/dev/null BROWSER=true\n")
        # Other tests are using the tools, so make must not set them up again.
        self._make = f"make -o node-tools PRACTICE={self.ground} DEMO={directory}/demo"

    def start(self, commands):
        commands = commands.replace(".local/practice", str(self.ground))
        commands = re.sub(r"^make\b", self._make, commands, flags=re.MULTILINE)
        variables = shlex.quote(str(self._variables))
        script = f"source {variables}\n{commands}export -p >{variables}"
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(["bash", "-ec", script], cwd=REPO, text=True, process_group=0, **pipes)

    def run(self, commands):
        process = self.start(commands)
        try:
            return process.communicate()[0], process.returncode
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def shell(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("tutorial"))
    yield shell
    Cluster(shell.ground).do("down")


def follow(shell, step):
    """Gives the first line that the page shows and the step did not print."""
    deadline = time.monotonic() + PATIENCE
    while True:
        printed, code = shell.run(step.commands)
        missing = tutorial.first_missing(step.shown, printed)
        if not (code or missing) or not ONLY_LOOKS.fullmatch(step.commands) or time.monotonic() > deadline:
            break
    print(step.commands, printed, sep="")
    assert code == 0, step.heading
    return missing


def look_at_the_console(shell, step):
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with shell.start(step.commands) as console:
        try:
            for line in console.stdout:
                print(line, end="")
                if address := re.search(r"http://127\.0\.0\.1:\S+", line):
                    with browser.open(address[0], timeout=PATIENCE) as page:
                        assert "Usher" in page.read().decode()
                    return
            pytest.fail("The console ended without giving its address.")
        finally:
            os.killpg(console.pid, signal.SIGTERM)


@pytest.mark.timeout(1800)  # the first run builds two images
def test_its_reader_sees_what_the_tutorial_says(shell):
    missing = []  # all of them, since another run takes minutes

    for step in tutorial.steps():
        if step.commands.startswith("usher console"):
            look_at_the_console(shell, step)
        elif not step.needs_own_cluster:
            missing.append(follow(shell, step))

    assert [line for line in missing if line] == []
    assert not shell.ground.exists(), "The last step removes the practice ground."
