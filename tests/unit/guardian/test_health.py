import json
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.unit.world import NOW, ago, ahead
from usher.api.item import ItemStatus
from usher.api.pool import Guardian
from usher.api.resources import Ref
from usher.guardian import causes, credentials, health, proposals, trail
from usher.guardian.health import Failure, Run
from usher.guardian.trail import Trail
from usher.reports.lines import Excerpt

CAUSE = {"stopClass": "auth", "site": "github", "signature": "401"}


def said(when, text="working", **report):
    text = f"::usher:: {json.dumps({'event': 'heartbeat'} | report)}" if report else text
    return f"{when:%FT%T}Z {text}\n".encode()


def card(*lines, name="run", before=None, cut=False, **facts):
    followed = trail.followed(before or Trail(), Excerpt(b"".join(lines), cut), None)
    return Run(Ref("agents", name), "TC", followed, **facts)


def classes(*cards, failures=()):
    return health.classify(cards, failures, timedelta(minutes=30), NOW)


def verdict(one):
    return classes(one)[0][1:]


@pytest.mark.parametrize(
    ("quiet", "expected"), [("1m", "Healthy"), ("10m", "Healthy"), ("11m", "Slow"), ("30m", "Stalled")]
)
def test_heartbeats_set_the_budget_but_are_no_progress(quiet, expected):
    assert verdict(card(said(ago(quiet)), said(NOW, stage="test", budget="5m")))[0] == expected


OLD = card(said(ago("2h")))


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (card(), "LogEmpty"),
        (card(before=OLD.trail), "LogRotated"),
        (card(said(ago("2h"), "\0\1\2")), "LogBinary"),
        (card(b"\xff\xfe no timestamps"), "LogEmpty"),
        (card(said(ago("2h")), cut=True), "LogTooLarge"),
        (card(said(ahead("5m"))), "ClockSkew"),
        (replace(OLD, clock_behind=True), "ClockSkew"),
        (replace(OLD, trail=replace(OLD.trail, blind="LogUnreadable"), orphaned=True), "LogUnreadable"),
    ],
)
def test_what_cannot_be_measured_says_why_and_is_never_evicted(bad, reason):
    assert verdict(bad) == ("Unmeasured", reason)
    assert health.evictable(classes(bad), Guardian(evict=["Zombie", "Infected", "Stalled", "Slow"])) == []


def test_a_log_that_joins_on_keeps_its_last_progress_and_a_rotated_one_does_not():
    beat = said(ago("1m"), stage="x")
    assert verdict(card(said(ago("2h")), beat, before=OLD.trail))[0] == "Stalled"
    assert verdict(card(beat, before=OLD.trail))[0] == "Healthy"


def test_a_budget_from_before_a_gap_in_the_log_is_forgotten():
    beat, later = said(ago("25m"), stage="lint", budget="1m"), said(ago("20m"))
    assert verdict(card(beat, later, before=card(beat).trail))[0] == "Slow"
    assert verdict(card(later, before=card(beat).trail))[0] == "Healthy"


def test_a_run_is_judged_as_of_the_last_reading_of_its_log():
    leased = card(said(ago("5m"), lease="5m"))
    assert verdict(replace(leased, trail=replace(leased.trail, read_at=ago("10s"))))[0] == "Healthy"
    assert verdict(replace(leased, trail=replace(leased.trail, read_at=NOW)))[0] == "Zombie"


def test_a_flood_of_reports_hides_neither_progress_nor_a_renewed_lease():
    def flood(**report):
        return [said(ago("9m") + timedelta(seconds=n), **report) for n in range(300)]

    ticked = card(said(ago("2h")), said(ago("10m"), event="tick"), *flood(stage="x"), before=OLD.trail)
    first = said(ago("15m"), lease="10m")
    renewed = card(first, said(ago("10m"), lease="1h"), *flood(event="tick"), before=card(first).trail)
    assert (verdict(ticked)[0], verdict(renewed)[0]) == ("Healthy", "Healthy")


def test_a_new_line_with_an_old_date_is_a_clock_at_fault_and_no_stall():
    def read_again(*lines):
        before = trail.timed(Trail(), OLD.trail, ago("5m"))
        after = card(said(ago("2h")), *lines, before=before).trail
        return verdict(replace(OLD, trail=trail.timed(before, after, NOW)))

    assert read_again(said(ago("1h"))) == ("Unmeasured", "ClockSkew")
    assert read_again(said(ago("4m"))) == ("Healthy", None)
    assert read_again() == ("Stalled", "NoProgress")


@pytest.mark.parametrize(
    ("dead", "reason"),
    [
        (card(node_silent=True), "NodeLost"),
        (card(said(ago("5m"), lease="5m", risk=True), said(NOW)), "LeaseExpired"),
        (card(said(NOW), orphaned=True), "ParentGone"),
    ],
)
def test_a_zombie_says_why(dead, reason):
    assert verdict(dead) == ("Zombie", reason)


def test_three_runs_with_one_cause_are_one_cleanup_an_hour():
    cards = [card(said(NOW), said(NOW + timedelta(seconds=1), cause=CAUSE), name=f"r{n}") for n in range(3)]
    assert {each.health for each in classes(*cards[:2])} == {"Healthy"}
    assert {each.health for each in classes(*cards)} == {"Infected"}
    found = proposals.groups(classes(*cards), [])
    first = proposals.propose(found, {}, True, NOW)
    assert [
        (each.kind, len(each.runs), "401" in each.text.replace(each.group, "")) for each in first.new
    ] == [("Cleanup", 3, False)]
    assert proposals.propose(found, first.memory, True, ahead("59m59s")).new == []
    assert proposals.propose(found, first.memory, True, ahead("1h")).new == found


def test_failed_runs_count_towards_a_cause_but_one_items_retries_do_not():
    running = card(said(NOW, cause=CAUSE))
    failures = [Failure(Ref("agents", name), running.trail.cause, NOW) for name in ("a", "a", "b")]
    assert classes(running, failures=failures[:2])[0].health == "Healthy"
    assert classes(running, failures=failures)[0].health == "Infected"


def test_a_cleanup_may_follow_a_diagnosis_and_a_filed_proposal_a_shown_one():
    diagnose = proposals.groups(classes(OLD), [])
    cleanup = proposals.groups(classes(OLD, card(said(NOW, risk=True), name="risky")), [])
    shown = proposals.propose(diagnose, {}, False, NOW)
    filed = proposals.propose(diagnose, shown.memory, True, NOW)
    escalated = proposals.propose(cleanup, filed.memory, True, NOW)
    assert [each.text for one in (shown, filed, escalated) for each in one.new] == [
        *["Diagnose: stalled runs of seat TC: agents/run."] * 2,
        "Cleanup: infected runs of seat TC: agents/risky.",
    ]
    assert proposals.propose(diagnose, escalated.memory, True, NOW).new == []


def test_what_exceeds_the_limits_is_counted():
    crowd = [replace(OLD, item=Ref("agents", f"r{n}"), seat=f"s{max(n - 29, 0):03}") for n in range(139)]
    made = proposals.propose(proposals.groups(classes(*crowd), []), {}, True, NOW)
    assert (len(made.new), made.cut, len(made.new[0].runs), made.new[0].cut) == (100, 10, 25, 5)


def failure(name, result, reason="NonZeroExit"):
    last = {"attempt": 1, "reason": reason, "message": "It failed.", "finishedAt": NOW}
    return causes.of_failure(name, None, ItemStatus(attempt=1, result=result, history=[last]))


def test_one_fault_has_one_digest_whatever_the_time_and_the_run():
    one = failure("a", "cloning\n2027-01-08T10:00:01Z a: request 9f86d081-884c got 401\n")
    assert one == failure("b", "2027-01-09T11:22:33.5Z b: request 60303ae2-2b99 got 401")
    assert one != failure("b", "2027-01-09T11:22:33.5Z b: request 60303ae2-2b99 got 503")
    assert len(one) == 16


def test_a_failure_with_nothing_to_say_has_no_cause_and_a_reported_one_is_kept():
    assert (failure("a", None), failure("a", "stopped", "Cancelled")) == (None, None)
    words = said(NOW, cause=CAUSE).decode().partition(" ")[2] + "bye"
    assert failure("a", words) == card(said(NOW, cause=CAUSE)).trail.cause


@pytest.mark.parametrize(
    ("annotation", "state"),
    [
        ("2027-01-08T16:00:00Z", "Expiring"),
        ("2027-01-08T16:00:01Z", "Valid"),
        ("2027-01-09T01:00:00+09:00", "Expiring"),
        ("2027-01-08", "Expired"),
        ("01/02/2027", "Malformed"),
        (None, "Undated"),
    ],
)
def test_a_credential_is_expiring_from_exactly_four_hours_before(annotation, state):
    assert credentials.state(credentials.expiry(annotation), NOW) == state
