"""The Pod of a run with a repository."""

import pytest

from usher.api.delivery import Task
from usher.api.item import ItemSpec
from usher.api.repository import RepositorySpec, RepositoryUse, Resume
from usher.api.resources import Ref
from usher.runs import job, repository
from usher.runs.pods import BadTemplate
from usher.runs.repository import Source

SHOP = RepositorySpec(url="https://git.example/acme/shop", secret="shop")
REFS = "refs/usher/agents/fix-0a1b2c3d"


def pod(agent=None, *, pod_spec=None, use=None, spec=SHOP, resume=None, **item):
    item = ItemSpec.model_validate({"seat": "TC", "repository": {"name": "shop"} | (use or {}), **item})
    source = Source(item.repository, spec, None, None, "agent/fix", REFS, resume, {"image": "usher:1"})
    order = job.Order(Ref("agents", "fix"), "0a1b2c3d-4e", item, 1, "TC", False, True, source=source)
    template = {"spec": {"containers": [{"name": "agent"} | (agent or {})]} | (pod_spec or {})}
    return job.build(order, template)["spec"]["template"]["spec"]


def names(entries):
    return [each["name"] for each in entries]


def test_only_ushers_containers_have_the_credential_and_its_git_directory():
    built = pod(pod_spec={"initContainers": [{"name": "prepare"}]})
    everyone = built["initContainers"] + built["containers"]
    for volume in "usher-credential", "usher-own":
        having = [each for each in everyone if volume in names(each["volumeMounts"])]
        assert names(having) == ["usher-checkout", "usher-delivery"]


def test_the_checkout_comes_after_leading_sidecars_and_before_the_profiles_own_steps():
    inits = [{"name": "proxy", "restartPolicy": "Always"}, {"name": "prepare"}]
    assert names(pod(pod_spec={"initContainers": inits})["initContainers"]) == [
        "proxy",
        "usher-checkout",
        "prepare",
    ]


def test_the_container_that_makes_checkpoints_starts_before_the_agent():
    assert names(pod()["containers"]) == ["usher-delivery", "agent"]


def test_a_node_workspace_has_no_shared_clones():
    (_, agent) = pod(workspace={"type": "Node"})["containers"]
    assert "USHER_REPOS" not in names(agent["env"])
    assert agent["workingDir"] == "/var/lib/usher/agents/runs/fix-0a1b2c3d-1"


def test_a_run_that_only_reads_has_no_second_container():
    assert names(pod(use={"deliver": "None"})["containers"]) == ["agent"]


def test_a_pod_that_only_delivers_runs_nothing_of_the_profiles():
    resume = Resume(refs=REFS, commit="1" * 40, deliver_only=True)
    built = pod(pod_spec={"initContainers": [{"name": "prepare"}]}, resume=resume)
    assert names(built["initContainers"] + built["containers"]) == ["usher-checkout", "usher-delivery"]


def test_the_agents_secrets_reach_the_second_container_under_harmless_names():
    key = {"secretKeyRef": {"name": "model", "key": "key"}}
    agent = {
        "envFrom": [{"configMapRef": {"name": "plain"}}, {"secretRef": {"name": "all"}}],
        "volumeMounts": [{"name": "keys", "mountPath": "/keys"}],
    }
    volumes = [{"name": "keys", "projected": {"sources": [{"secret": {"name": "files"}}]}}]
    built = pod(agent, pod_spec={"volumes": volumes}, env=[{"name": "LD_PRELOAD", "valueFrom": key}])

    second = built["containers"][0]
    (copy,) = second["env"][1:]
    assert (copy["name"].startswith("USHER_SECRET_"), copy["valueFrom"]) == (True, key)
    assert second["envFrom"] == [{"prefix": "USHER_SECRET_1_", "secretRef": {"name": "all"}}]
    assert "usher-secret-0" in names(second["volumeMounts"])
    assert built["volumes"][-1]["secret"]["secretName"] == "files"


@pytest.mark.parametrize("sharing", ["shareProcessNamespace", "hostPID"])
def test_a_pod_in_which_the_agent_would_see_ushers_processes_is_refused(sharing):
    with pytest.raises(BadTemplate, match=sharing):
        pod(pod_spec={sharing: True})


def test_kubernetes_expands_nothing_in_the_task():
    spec = SHOP.but(protected_paths=["$(USHER_SECRET_0)"])
    value = pod(spec=spec)["containers"][0]["env"][0]["value"]
    assert "$$(USHER_SECRET_0)" in value
    assert Task.model_validate_json(value.replace("$$", "$")).repository == spec


def test_a_loops_items_share_a_branch_that_no_other_namespace_has():
    def branch(namespace, item, loop):
        return repository.branch_of(
            Ref(namespace, item), "3f2a-uid" + item, loop, RepositoryUse(name="shop"), SHOP
        )

    assert branch("a", "mon", "nightly") == branch("a", "tue", "nightly") != branch("b", "mon", "nightly")
    assert branch("a", "fix", None) == "agent/fix-3f2a"
