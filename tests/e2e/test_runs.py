import hashlib

import pytest

from tests.e2e.cluster import PATIENCE, Manifest, until
from tests.e2e.sandbox import Sandbox, shell

AWKWARD = "\"double\" 'single' $(HOME) $(USHER_SEAT) $$ $HOME `id` \\n\r\n로그인을 고쳐 주세요\r\n\n"


def padded(size: int) -> str:
    """Awkward text of exactly this many bytes."""
    times, rest = divmod(size, len(AWKWARD.encode()))
    return AWKWARD * times + "." * rest


def conditions(status: Manifest) -> dict[str, str]:
    return {condition["type"]: condition["status"] for condition in status["conditions"]}


@pytest.fixture(autouse=True)
def pool(sandbox: Sandbox) -> None:
    sandbox.pool({"TC": 1})


def test_a_run_is_told_who_it_is_and_its_last_words_are_the_result(sandbox: Sandbox) -> None:
    sandbox.submit(
        "greet",
        input="Say hello.",
        noMerge=True,
        env=[{"name": "MODEL", "value": "large"}],
        template=shell("env | grep -E '^(USHER_|MODEL)' >/dev/termination-log"),
    )

    status = sandbox.wait("greet", phase="Succeeded")
    env = dict(line.split("=", 1) for line in status["result"].splitlines())
    assert env.pop("USHER_INPUT_FILE").startswith("/")
    assert env == {
        "MODEL": "large",
        "USHER_ATTEMPT": "1",
        "USHER_INPUT": "Say hello.",
        "USHER_ITEM": "greet",
        "USHER_ITEM_UID": sandbox.get("hqi", "greet")["metadata"]["uid"],
        "USHER_NO_MERGE": "true",
        "USHER_POOL": sandbox.name,
        "USHER_SEAT": "TC",
    }
    assert (status["attempt"], status["exitCode"]) == (1, 0)
    assert status["node"] == sandbox.pod("greet")["spec"]["nodeName"]
    assert status["launchedAt"][:19] <= status["startedAt"][:19] <= status["finishedAt"][:19]
    assert conditions(status) == {"Admitted": "True", "Finished": "True", "Succeeded": "True"}
    until(
        lambda: sandbox.get("events", "--field-selector=involvedObject.name=greet")["items"], "it has Events"
    )


def test_a_failed_run_shows_its_exit_code_and_the_end_of_its_log(sandbox: Sandbox) -> None:
    sandbox.submit("doomed", template=shell("echo first words; seq 2000; echo no such branch; exit 3"))

    status = sandbox.wait("doomed", phase="Failed")
    assert status["exitCode"] == 3
    assert status["result"].rstrip().endswith("2000\nno such branch")
    assert "first words" not in status["result"]
    assert conditions(status) == {"Admitted": "True", "Finished": "True", "Succeeded": "False"}


@pytest.mark.parametrize(
    ("text", "in_env"),
    [(AWKWARD, True), (padded(32 * 1024), True), (padded(200 * 1024), False)],
    ids=["short", "32KiB", "200KiB"],
)
def test_a_run_reads_the_exact_bytes_of_its_input(sandbox: Sandbox, text: str, in_env: bool) -> None:
    script = '{ sha256sum <"$USHER_INPUT_FILE"; printf %s "${USHER_INPUT-unset}" | sha256sum; }'

    sandbox.submit("reader", input=text, template=shell(f"{script} >/dev/termination-log"))

    digests = [line.split()[0] for line in sandbox.wait("reader", phase="Succeeded")["result"].splitlines()]
    assert digests == [
        hashlib.sha256(each.encode()).hexdigest() for each in (text, text if in_env else "unset")
    ]


def test_applying_a_finished_item_again_does_not_run_it_again(sandbox: Sandbox) -> None:
    sandbox.submit("once")
    finished = sandbox.wait("once", phase="Succeeded")
    # With its Job cleaned up, only the item itself remembers that it ran.
    sandbox.kubectl("delete", "job", finished["jobName"], "--cascade=foreground")

    for _ in range(10):
        sandbox.submit("once")

    # The seat has one slot, and a second run of the older item would get it first.
    sandbox.submit("witness")
    witness = sandbox.wait("witness", phase="Succeeded")
    assert sandbox.status("once") == finished
    assert [job["metadata"]["name"] for job in sandbox.get("jobs")["items"]] == [witness["jobName"]]


def test_kubectl_wait_still_works_after_a_finished_item_is_edited(sandbox: Sandbox) -> None:
    sandbox.submit("edited")
    sandbox.wait("edited", phase="Succeeded")

    sandbox.submit("edited", priority=5)

    sandbox.kubectl("wait", "hqi/edited", "--for=condition=Succeeded", f"--timeout={PATIENCE}s")
