from datetime import timedelta
from itertools import combinations

import pytest

from tests.unit.loops.story import Story, at, run
from tests.unit.world import NOW, ago, raw
from usher.activity import drawing, window
from usher.activity.graph import Graph
from usher.activity.layout import Layout
from usher.api import tallies
from usher.api.tallies import Mark

DAY = window.parse("24h", None, NOW)


def edges(graph):
    return [(each["from"], each["kind"], each["to"], each["count"]) for each in graph["edges"]]


def test_pruning_a_loops_items_changes_nothing():
    story = Story(schedule="@hourly", item={"seat": "TC", "card": "shop"})
    story.check("2027-01-08T11:30", run("2027-01-08T10:00"), run("2027-01-08T11:00"))
    before = Graph(DAY, [story.raw], [], []).dump()
    story.check("2027-01-08T11:40")
    assert Graph(DAY, [story.raw], [], []).dump() == before
    loop = "loop:agents/triage"
    assert edges(before) == [(loop, "card", "card:shop", 2), (loop, "delegation", "seat:TC", 2)]


def test_a_request_and_its_reply_are_edges_but_never_to_oneself():
    answered = {"phase": "Done", "closedAt": ago("1m").isoformat()}
    requests = [raw(spec={"from": sender, "to": "TC"}, status=answered) for sender in ("loop:triage", "tc")]
    loop = "loop:agents/triage"
    assert edges(Graph(DAY, [], requests, []).dump()) == [
        (loop, "request", "seat:TC", 1),
        ("seat:TC", "reply", loop, 1),
    ]


def test_the_window_includes_both_ends():
    items = [
        raw(spec={"seat": "TC", "card": "c"}, meta={"creationTimestamp": ago(each).isoformat()})
        for each in ("24h1s", "24h", "0s")
    ]
    assert edges(Graph(DAY, [], [], items).dump()) == [("seat:TC", "card", "card:c", 2)]
    assert window.parse("2027-01-07", "2027-01-07", NOW).holds(at("2027-01-07T23:59:59"))


@pytest.mark.parametrize(
    ("since", "until", "saying"), [("1h", "2h", "reversed"), ("01/02/2027", None, "neither")]
)
def test_a_bad_window_is_an_error(since, until, saying):
    with pytest.raises(ValueError, match=saying):
        window.parse(since, until, NOW)


def test_a_busy_month_takes_bounded_space_and_keeps_its_count():
    marks = [Mark("event", "", NOW - timedelta(minutes=n)) for n in range(30 * 1440)]
    marks += [Mark("card", f"card:{n}", NOW) for n in range(500)]
    kept = tallies.added([], marks, NOW)
    (events,) = (list(tallies.entries(each)) for each in kept if each.kind == "event")
    assert (len(kept), sum(count for _, count in events)) == (tallies.MOST_TALLIES, 30 * 1440)
    assert len(events) < 330


def test_names_stay_text():
    name = '"]) --> x\n<script>alert(1)</script> `$x` 한'
    graph = Graph(DAY, [], [], [raw(spec={"seat": "TC", "card": name})]).dump()
    assert "<script" not in drawing.html(graph)
    assert "&lt;script&gt;alert(1)" in drawing.html(graph)
    _, card, *rest = drawing.mermaid(graph).splitlines()
    assert (len(rest), card.count('"'), set(card) & set("<>`$"), "한" in card) == (2, 2, set(), True)


def test_no_label_covers_another_in_a_crowded_drawing():
    ends = ("loop:a", "loop:b", "TC", "UX")
    answered = {"phase": "Done", "closedAt": NOW.isoformat()}
    requests = [
        raw(spec={"from": sender, "to": seat, "card": "shop"}, status=answered)
        for sender in ends
        for seat in ends[2:]
    ]
    graph = Graph(DAY, [], requests, []).dump()
    graph["edges"] += [{"from": "loop:agents/a", "to": each} for each in ("card:shop", "loop:agents/b")]
    labels = [line.label for line in Layout(graph).lines]
    assert len(labels) == 16
    assert all(abs(x1 - x2) > 100 or abs(y1 - y2) > 14 for (x1, y1), (x2, y2) in combinations(labels, 2))
