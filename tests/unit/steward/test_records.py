from tests.unit.world import raw
from usher.steward import records


def test_a_mount_counts_from_its_sub_path_or_as_much_of_its_expression_as_is_known():
    mounts = [{"name": "disk", "subPath": "a/runs/one"}, {"name": "disk", "subPathExpr": "b/runs/x-$(POD)"}]
    spec = {
        "volumes": [{"name": "disk", "hostPath": {"path": "/root"}}],
        "containers": [{"volumeMounts": mounts}],
    }
    assert records.pod(raw(spec=spec), None).host_paths == {"/root/a/runs/one", "/root/b/runs"}
