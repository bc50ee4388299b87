"""The handles on the cluster that tests of nodes rely on."""

from tests.e2e.sandbox import Sandbox, shell


def test_each_node_has_a_disk_of_its_own(sandbox: Sandbox) -> None:
    path = f"/var/lib/{sandbox.name}"
    template = shell("touch /disk/mark", volumes=[{"name": "disk", "hostPath": {"path": path}}])
    template["spec"]["containers"][0]["volumeMounts"] = [{"name": "disk", "mountPath": "/disk"}]
    sandbox.pool({"TC": 1})

    sandbox.submit("writer", template=template)

    node = sandbox.wait("writer", phase="Succeeded")["node"]
    nodes = [each["metadata"]["name"] for each in sandbox.get("nodes")["items"]]
    marked = [each for each in nodes if sandbox.name in sandbox.cluster.do("on", each, "ls", "/var/lib")]
    assert marked == [node]
