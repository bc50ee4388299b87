"""A Loop that cannot work is refused, or says why."""

import pytest

from tests.rig import build
from tests.rig.api import ApiError

WORK = {"item": {"seat": "TC", "input": "Say hello."}}


@pytest.mark.parametrize(
    ("name", "spec", "saying"),
    [
        ("a", WORK | {"schedule": "0 2 * *"}, "spec.schedule"),
        ("a", WORK | {"schedule": "@fortnightly"}, "spec.schedule"),
        ("a", WORK | {"schedule": "@daily", "timeZone": "../etc"}, "spec.timeZone"),
        ("a", {"schedule": "@daily"}, "a schedule needs an item"),
        ("a", WORK | {"expectEvery": "1h"}, "set only one of"),
        ("a", {"expectEvery": "0s"}, "longer than zero"),
        (
            "a",
            {"item": WORK["item"] | {"inputFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}}},
            "input",
        ),
        ("a", {"windows": [{"at": "24:00", "delegateTo": ["TC"]}]}, r"spec.windows\[0\].at"),
        ("a" * 51, {}, "metadata.name"),
    ],
)
async def test_what_the_schema_can_tell_is_refused_at_apply(api, name, spec, saying):
    with pytest.raises(ApiError, match=f"422.*{saying}"):
        await api.create(build.manifest("Loop", name, "default", spec=spec), dryRun="All")


async def test_the_rest_is_unregistered_with_the_cause_until_it_is_mended(loops):
    window = {"at": "08:00", "delegateTo": ["TC"]}
    causes = {
        "never fires": WORK | {"schedule": "0 0 30 feb *"},
        "bad minute": WORK | {"schedule": "61 * * * *"},
        "Europe/Berlim": WORK | {"schedule": "@DAILY", "timeZone": "Europe/Berlim"},
        "Asia/Soul": {"cronJobRef": {"name": "absent"}, "timeZone": "Asia/Soul", "windows": [window]},
    }
    for number, (cause, spec) in enumerate(causes.items()):
        await loops.add(f"bad-{number}", **spec)
        assert cause in (await loops.status(f"bad-{number}", state="Unregistered"))["message"]

    await loops.edit("bad-0", schedule="0 0 29 Feb *")

    assert "-02-29" in (await loops.status("bad-0", state="Unknown"))["nextFire"]


async def test_the_seat_of_a_loops_item_can_be_changed(loops):
    await loops.add_firing("triage")

    await loops.edit("triage", item={"seat": "MK"})

    await loops.status("triage", owner="MK")
