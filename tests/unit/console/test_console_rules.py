from datetime import timedelta
from itertools import chain

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from tests.rig import night
from tests.rig.night import MORNING
from usher.api import labels
from usher.api.resources import ITEMS, Ref
from usher.console import actions, charts, formats
from usher.console.guard import Guard
from usher.kube.mirror import Mirror
from usher.runs.successors import Successors
from usher.state import records
from usher.views import listing, log_tails, outcomes, story
from usher.views.listing import Filter
from usher.views.live_items import LiveItems, selected


def tail_of(*chunks):
    tail = log_tails.Tail()
    for chunk in chunks:
        tail.add(chunk)
    return tail


def test_a_tail_is_the_same_wherever_its_chunks_end():
    log = "\x1b[1;31mré\x1b[0m\r\n\x1b[2Jd\rone\n".encode() + b"\xff"
    for cut in range(len(log)):
        assert tail_of(log[:cut], log[cut:]).after("")["text"] == "ré\n\\x1b[2Jd\\rone\n\\xff"


def test_a_tail_gives_what_is_new_or_starts_afresh_for_a_reader_who_fell_behind():
    tail = tail_of(b"one\n")
    place = tail.after("")["place"]
    tail.add(b"two\n")
    assert (tail.after(place)["text"], tail.after(place)["afresh"]) == ("two\n", False)
    assert tail_of(b"another log\n").after(place)["afresh"]
    tail.add(b"x" * 4 * log_tails.MOST)
    late = tail.after(place)
    assert (len(late["text"]), late["afresh"], late["cut"]) == (log_tails.MOST, True, True)


def apply(live, event, version, raw):
    raw["metadata"] |= {"uid": raw["metadata"]["name"], "resourceVersion": str(version), "generation": 1}
    live.mirror.apply(event, raw)


@pytest.mark.parametrize(
    "wanted", [Filter(), Filter(since=MORNING - timedelta(hours=1)), Filter(phases=["Failed"], seat="tc")]
)
def test_live_rows_are_those_of_usher_list_in_whatever_order_they_arrive(wanted):
    yesterday = MORNING - timedelta(days=1)
    found = [
        night.item("a", night.failed(yesterday)),
        night.item("b", night.failed()),
        night.item("c", night.delivered(), notes={labels.RETRY_OF: "b"}),
        night.item("d", night.delivered(yesterday)),
        night.item("e", {"phase": "Queued", "reason": "Suspended"}),
        night.item("f"),
        night.item("g"),
    ]
    live = LiveItems(Mirror(None, ITEMS, records.item))
    for version, raw in enumerate([*reversed(found), found[5]], 1):
        apply(live, "MODIFIED", version, raw)
    rows = [outcomes.judged(outcomes.row(raw, MORNING), Successors(found)) for raw in found]
    listed, shown = listing.arranged(rows, wanted, None), selected(live.rows(MORNING), wanted)

    shared = [{key: row[key] for key in listed["items"][0]} for row in chain(*shown.groups.values())]
    assert (shared, shown.totals) == (listed["items"], listed["totals"])
    assert shown.older_failures == listed["olderFailures"]


def test_live_rows_follow_a_retry_as_it_comes_and_goes():
    def failure():
        (row,) = chain(*selected(live.rows(MORNING), Filter(), "NONZERO fix").groups.values())
        return row

    live = LiveItems(twin := Mirror(None, ITEMS, records.item))
    failed, retry = night.item("fix", night.failed()), night.item("again", notes={labels.RETRY_OF: "fix"})
    apply(live, "ADDED", 1, failed)
    apply(live, "ADDED", 2, retry)
    assert (failure()["retriedBy"], failure()["group"]) == (["again"], "Finished")
    assert live.relatives(Ref("agents", "fix")) == [Ref("agents", "again"), Ref("agents", "fix")]
    apply(live, "DELETED", 3, retry)
    assert failure()["needsPerson"]
    assert [each.ref.name for each in twin.values()] == ["fix"]


@pytest.mark.parametrize(
    ("refusal", "field"),
    [
        ('HarnessQueueItem.usher.dev "a" is invalid: spec.deadline: Invalid value: "spec.seat"', "deadline"),
        ('Pool "default" has no profile "x". It has claude.', "profile"),
        ('There is no Repository "shop" in namespace agents.', "repository"),
        ('harnessqueueitems.usher.dev is forbidden: User "ada" cannot create resource', None),
    ],
)
def test_a_refusal_goes_beside_the_field_that_it_names(refusal, field):
    assert actions.blamed(refusal) == field


@pytest.mark.parametrize(
    "address", ["javascript:go()", " https://a.test", "//a.test", "data:,https://", None]
)
def test_only_a_web_address_becomes_a_link(address):
    assert not formats.is_web(address)
    assert formats.is_web(night.PULL)


def test_a_command_in_a_message_is_marked_and_stays_text():
    assert formats.prose("See `<b>` <i>") == "See <code>&lt;b&gt;</code> &lt;i&gt;"


def test_a_command_breaks_only_between_words_and_never_after_a_flag():
    pieces = "usher", "logs", "a-&lt;b&gt;", "-f", "--attempt 1", "-n agents"
    marked = " ".join(f"<span>{each}</span>" for each in pieces)
    assert formats.command("usher logs a-<b> -f --attempt 1 -n agents") == f"<code>{marked}</code>"


def test_a_timeline_runs_from_the_items_creation_to_its_end():
    first = night.attempt(1, "Evicted", ended=MORNING - timedelta(minutes=50), minutes=25)
    status = night.ended("Succeeded", first, night.attempt(2, minutes=40))
    told = story.of(
        night.item("a", status, created=MORNING - timedelta(minutes=100)), Successors(), [], "", MORNING
    )
    spans = charts.timeline(told, MORNING + timedelta(days=1))["spans"]
    assert [(each["waitedFrom"], each["left"], each["width"]) for each in spans] == [
        (0, 25, 25),
        (50, 60, 40),
    ]


def test_a_days_seats_add_up_and_the_budget_sets_the_scale():
    days = [{"day": "2026-03-02", "seat": seat, "spent": "10"} for seat in ("OP", "TC")]
    chart = charts.days({"today": "2026-03-03", "days": days, "budgets": [{"seat": None, "perDay": "80"}]})
    assert ([bar["height"] for bar in chart["bars"][-3:]], chart["budget"]) == ([0, 25, 0], 100)


async def test_the_address_on_a_browsers_command_line_works_once():
    guard = Guard(8000, read_only=False)
    request = make_mocked_request("GET", guard.single_use_address.partition("8000")[2], {"Host": guard.host})
    assert guard.root not in guard.single_use_address
    assert (await guard.check(request, None)).headers["Location"] == f"{guard.root}/"
    with pytest.raises(web.HTTPForbidden):
        await guard.check(request, None)
