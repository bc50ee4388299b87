from tests.unit.world import NOW, ahead, raw
from usher.api.reasons import Reason
from usher.api.reclaim import ReclaimPhase
from usher.steward import records
from usher.steward.findings import Findings
from usher.steward.statuses import Outcome, Verdict, status_of


def kept(reason, now=NOW, status=()):
    request = records.request(raw(spec={"node": "n", "path": "/a", "kind": "Tmp"}, status=dict(status)), None)
    return status_of(request, Outcome(Verdict(ReclaimPhase.KEPT, reason, "It stays."), Findings()), now, now)


def test_a_kept_request_is_ready_unless_its_path_is_outside_the_root():
    assert [each.status for each in kept(Reason.UNSAVED_WORK).conditions] == ["True", "False"]
    assert [each.status for each in kept(Reason.OUTSIDE_ROOT).conditions] == ["False", "False"]


def test_another_reason_to_keep_a_path_is_no_transition():
    later = kept(Reason.UNSAVED_WORK, ahead("1h"), kept(Reason.LIVE).dump())
    assert [each.last_transition_time for each in later.conditions] == [NOW, NOW]
