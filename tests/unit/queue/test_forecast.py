from tests.unit.world import NOW, ago, ahead, freeze, item, job, pool
from usher.queue import forecast
from usher.queue.forecast import RunTimes


def history(seat="TC", *minutes):
    done = {"phase": "Succeeded", "finishedAt": NOW.isoformat()}
    return RunTimes(item(seat, status=done | {"launchedAt": ago(f"{each}m").isoformat()}) for each in minutes)


def starts(world, past, launched=None, most=99):
    found = forecast.forecast(world.snapshot, launched or {}, past, NOW, most)
    return [(each.item.lane.spelling, each.start) for each in found]


def test_items_start_as_slots_are_expected_to_come_free():
    running = job(item="a")
    world = pool(TC=1).running(running).queued("TC", "TC")
    launched = {running.ref._replace(name="a"): ago("4m")}
    assert starts(world, history("TC", 10), launched) == [("TC", ahead("6m")), ("TC", ahead("16m"))]


def test_a_run_that_has_outlasted_the_short_ones_is_expected_to_be_a_long_one():
    assert history("TC", 1, 1, 60).remaining("tc", NOW - ago("5m")) == NOW - ago("55m")


def test_the_stagger_the_turns_and_a_freeze_are_the_real_planners():
    world = pool(TC=9, MK=9).where(launch={"stagger": "30s"}).seeing(freezes=[freeze(until=ahead("1h"))])
    assert starts(world.queued("TC", "TC", "MK"), history("TC", 10)) == [
        ("TC", ahead("1h")),
        ("MK", ahead("1h30s")),
        ("TC", ahead("1h1m")),
    ]


def test_without_history_there_is_an_order_but_no_time():
    assert starts(pool(TC=1, MK=1).queued("TC", "TC", "MK"), history()) == [
        ("TC", None),
        ("MK", None),
        ("TC", None),
    ]


def test_what_only_a_person_can_free_gets_no_place():
    assert starts(pool(TC=0).queued("TC", "nobody"), history("TC", 10)) == []
    assert len(starts(pool(TC=1).queued(*["TC"] * 9), history("TC", 10), most=4)) == 4


def test_a_frozen_or_full_seat_passes_its_turn_on_and_the_pools_limit_binds():
    world = pool(TC=1, MK=9, OP=9).where(limit=3, launch={"stagger": "1m"})
    world = world.seeing(freezes=[freeze(seats=["OP"])]).queued("OP", "TC", "TC", "MK", "MK", "MK")
    assert starts(world, history("TC", 10)) == [
        ("TC", NOW),
        ("MK", ahead("1m")),
        ("MK", ahead("2m")),
        ("TC", ahead("10m")),
        ("MK", ahead("11m")),
    ]


def test_an_item_that_skips_the_stagger_does_so_in_the_forecast():
    world = pool(TC=9, MK=9).where(launch={"stagger": "1m"}).queued("TC", item("MK", skipStagger=True))
    assert starts(world, history("TC", 10)) == [("TC", NOW), ("MK", NOW)]


def test_the_backlog_is_left_as_it_was():
    snapshot = pool(TC=1).queued("TC", item(parent="a")).snapshot
    first, second = (forecast.forecast(snapshot, {}, history(), NOW, 9) for _ in range(2))
    assert (len(first), second) == (2, first)
