from tests.unit.world import MS, NOW, ahead, pool
from usher.api.pool import ChildUniverses, UniverseState
from usher.queue import reminders, universes

RULES = ChildUniverses()
UP, DOWN, CONNECTING = UniverseState.READABLE, UniverseState.UNREADABLE, UniverseState.CONNECTING


def after(*steps, name="staging"):
    """The status after each (minutes, state), stored and read back between the steps."""
    status = None
    for minutes, state in steps:
        fault = "refused" if state == DOWN else None
        status = universes.advanced(name, status, state, fault, RULES, ahead(f"{minutes}m"))
        status = type(status).model_validate(status.dump())
    return status


def test_the_hold_gives_way_to_the_penalty_at_exactly_its_end():
    down = after((0, DOWN))
    assert not universes.advanced("staging", down, DOWN, "", RULES, ahead("4m") - MS).penalty
    assert universes.advanced("staging", down, DOWN, "", RULES, ahead("4m")).penalty


def test_a_restart_does_not_renew_the_hold():
    assert universes.hold_ends(after((0, DOWN), (3, CONNECTING), (3, DOWN)), RULES) == ahead("4m")


def test_a_recovery_ends_the_penalty():
    assert not after((0, DOWN), (5, DOWN), (6, UP)).penalty


def test_flapping_shares_one_hold_and_one_start():
    flapping = after((0, DOWN), (3, UP), (30, DOWN))
    assert (universes.hold_ends(flapping, RULES), flapping.trouble_since) == (ahead("31m"), NOW)


def test_an_hour_of_health_earns_a_new_hold():
    again = after((0, DOWN), (5, UP), (65, DOWN))
    assert (universes.hold_ends(again, RULES), again.trouble_since) == (ahead("69m"), ahead("65m"))


def test_connecting_is_no_trouble():
    assert after((0, UP), (1, CONNECTING), (2, UP)).trouble_since is None


def test_nothing_launches_during_a_hold_or_while_connecting():
    for state in DOWN, CONNECTING:
        wait = pool(TC=9).seeing(clusters=[after((0, state))]).queued("TC").wait()
        assert (wait.reason, wait.until) == ("UniverseUnreadable", ahead("4m"))


def test_each_cluster_past_its_hold_costs_one_slot():
    lost = [after((0, DOWN), (4, DOWN), name=name) for name in ("a", "b")]
    world = pool(TC=9).where(limit=3).seeing(clusters=lost).queued("TC", "TC")
    assert len(world.launched()) == 1
    assert "gives up 2" in world.wait().message


def test_a_used_up_hold_does_not_let_launches_past_a_reconnection():
    assert not after((0, DOWN), (5, UP), (6, CONNECTING)).penalty


def test_a_long_outage_is_told_once_and_a_later_one_gets_a_new_hold():
    steps, told = [], set()
    for step in (0, DOWN), (61, DOWN), (71, DOWN), (72, UP), (1512, DOWN):
        steps.append(step)
        world = pool(OP=1, TC=1).after(universes=[after(*steps).dump()])
        told |= {
            (each.ref, each.spec.to) for each in reminders.due(world.pool, "usher", ahead(f"{step[0]}m"))[0]
        }
    assert [seat for _, seat in told] == ["OP"]
    assert universes.hold_ends(after(*steps), RULES) == ahead("1516m")
