"""Loading libraries is most of a command's time."""

import subprocess
import sys

PLAIN = ["submit", "list", "queue", "why", "logs", "wait", "cancel", "retry", "resume", "priority", "freeze"]
HEAVY = {
    "aiohttp_socks",
    "apprise",
    "cryptography",
    "jwt",
    "kopf",
    "obstore",
    "prometheus_client",
    "psutil",
    "rich.console",
}
PROGRAM = """
import sys
from usher.cli import app

for command in sys.argv[1:]:
    app([command, "--help"], standalone_mode=False)
    print(command, *sys.modules, file=sys.stderr)
"""


def test_a_plain_command_loads_no_heavy_library_that_it_may_not_need():
    done = subprocess.run([sys.executable, "-c", PROGRAM, *PLAIN], capture_output=True, text=True, check=True)

    loaded = {command: modules for command, *modules in map(str.split, done.stderr.splitlines())}
    assert "usher.views.why" in loaded["why"]
    assert {each: HEAVY.intersection(loaded[each]) for each in PLAIN} == {each: set() for each in PLAIN}
