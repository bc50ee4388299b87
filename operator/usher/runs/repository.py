"""What a repository adds to a run's Pod: Usher's two containers, which alone have its credential. Pure."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

from usher.api import delivery, labels
from usher.api.delivery import AgentEnd, Facts, Places, Task
from usher.api.item import ItemStatus
from usher.api.repository import Deliver, Forge, RepositorySpec, RepositoryUse, Resume
from usher.api.resources import Json, Ref
from usher.runs import pods
from usher.runs.pods import BadTemplate

_VARIABLES = {"USHER_BASE": labels.BASE, "USHER_BRANCH": labels.BRANCH, "USHER_RESUMED": labels.RESUMED}
_READABLE = 0o444


@dataclass(frozen=True)
class Source:
    """All that the controller knows of an attempt's repository."""

    use: RepositoryUse
    spec: RepositorySpec
    forge: Forge | None
    default_branch: str | None  # as the last checkout found it
    branch: str
    refs: str
    resume: Resume | None
    container: Json  # the image and the resources of Usher's containers


def branch_of(item: Ref, uid: str, loop: str | None, use: RepositoryUse, spec: RepositorySpec) -> str:
    # Another namespace may have a Loop of the same name.
    mark = hashlib.sha256(f"{item.namespace}/{loop}".encode()).hexdigest() if loop else uid
    return use.branch or f"{spec.branch_prefix}{loop or item.name}-{mark[:4]}"


def resume_of(refs: str, use: RepositoryUse, status: ItemStatus) -> Resume | None:
    """Where the next attempt starts. One that ran may have pushed a checkpoint that was never recorded."""
    if status.checkpoint:
        return status.checkpoint.resume
    return use.resume or (Resume(refs=refs) if status.attempt else None)


def for_the_agent(pod: Json, source: Source, places: Places) -> tuple[list[Json], list[Json]]:
    """The variables and the mounts."""
    # A guess that proves wrong costs a second, while the checkout waits for the controller to mend it.
    base = source.use.base or source.default_branch or "main"
    guess = Facts(base=base, branch=source.branch, resumed=bool(source.resume and source.resume.commit))
    pods.annotate(pod, guess.annotations)
    env: list[Json] = [
        {"name": name, "valueFrom": pods.from_annotation(key)} for name, key in _VARIABLES.items()
    ]
    env.append({"name": "USHER_SUMMARY_FILE", "value": places.summary})
    env.append({"name": "GIT_CONFIG_SYSTEM", "value": places.git_config})
    return env, [pods.add_volume(pod, "usher-shared", {"emptyDir": {}}, places.shared)]


def add_containers(pod: Json, main: Json, source: Source, task: Task, shared: list[Json]) -> None:
    """`shared` are the mounts that Usher gave the agent."""
    spec, places = pod["spec"], task.places
    if spec.get("shareProcessNamespace") or spec.get("hostPID"):
        raise BadTemplate(
            "with shareProcessNamespace or hostPID, the agent could read the repository's credential"
        )
    told = [{"path": os.path.basename(each), **pods.from_annotation(each)} for each in labels.TOLD]
    own = [
        pods.add_volume(pod, "usher-own", {"emptyDir": {}}, places.own),
        pods.add_volume(pod, "usher-told", {"downwardAPI": {"items": told}}, places.told, read_only=True),
    ]
    if name := source.spec.secret:
        own.append(_secret_volume(pod, "usher-credential", {"secretName": name}, places.credential))
    # Doubled, because Kubernetes would expand $(NAME).
    variable = {
        "name": delivery.TASK_VARIABLE,
        "value": task.model_dump_json(by_alias=True).replace("$", "$$"),
    }

    def container(name: str, role: str, mounts: list[Json], env: list[Json]) -> Json:
        return source.container | {
            "name": name,
            "command": ["python", "-I", "-m", "usher.workspace", role],
            "env": [*source.container.get("env", ()), variable, *env],
            "volumeMounts": [*mounts, *own],
            "securityContext": _security(spec, main),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }

    # After the sidecars that come first, such as a proxy, and before whatever prepares the workspace.
    inits = spec.get("initContainers") or []
    first = next((at for at, each in enumerate(inits) if not each.get("restartPolicy")), len(inits))
    spec["initContainers"] = [
        *inits[:first],
        container(delivery.CHECKOUT, "checkout", shared, []),
        *inits[first:],
    ]
    if source.use.deliver == Deliver.NONE:
        return
    mounts = [*(each | {"readOnly": True} for each in shared), *_secret_mounts(pod, main, places.secrets)]
    second = container(delivery.DELIVERY, "deliver", mounts, list(_secret_variables(main)))
    second["envFrom"] = [
        {"prefix": f"{delivery.SECRET_PREFIX}{number}_", "secretRef": each["secretRef"]}
        for number, each in enumerate(main.get("envFrom") or ())
        if each.get("secretRef")
    ]
    # A kubelet starts containers in order. If it dies halfway, the agent must not work on alone.
    spec["containers"] = [second, *spec["containers"]]
    if source.resume and source.resume.deliver_only:
        spec["initContainers"], spec["containers"] = spec["initContainers"][: first + 1], [second]
        pods.annotate(
            pod, {labels.DEFAULT_CONTAINER: delivery.DELIVERY, labels.AGENT_END: AgentEnd.SUCCEEDED}
        )


def _security(spec: Json, main: Json) -> Json:
    """As the agent's user, where that is known, so that each can read and change what the other wrote."""
    theirs = (spec.get("securityContext") or {}) | (main.get("securityContext") or {})
    ours = {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    } | {
        key: theirs[key]
        for key in ("runAsUser", "runAsGroup", "runAsNonRoot", "seLinuxOptions")
        if key in theirs
    }
    if theirs.get("runAsUser") or theirs.get("runAsNonRoot"):
        return ours
    # The agent may be root, or anyone else, and may keep a file to itself.
    return ours | {"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": ["DAC_OVERRIDE"]}}


def _secret_variables(main: Json) -> Iterator[Json]:
    """Under other names, since one such as LD_PRELOAD must mean nothing here."""
    for number, each in enumerate(main["env"]):
        if "secretKeyRef" in (each.get("valueFrom") or {}):
            yield {"name": f"{delivery.SECRET_PREFIX}{number}", "valueFrom": each["valueFrom"]}


def _secret_mounts(pod: Json, main: Json, folder: str) -> list[Json]:
    mounted, mounts = {each["name"] for each in main["volumeMounts"]}, []
    volumes = [each for each in pod["spec"]["volumes"] if each["name"] in mounted]
    sources = [it for each in volumes for it in (each, *((each.get("projected") or {}).get("sources") or ()))]
    for number, secret in enumerate(each["secret"] for each in sources if each.get("secret")):
        keys = [each["key"] for each in secret.get("items") or ()]
        copy = {
            "secretName": secret.get("secretName") or secret["name"],
            "optional": bool(secret.get("optional")),
            "items": [{"key": key, "path": f"key-{at}"} for at, key in enumerate(keys)],
        }
        mounts.append(_secret_volume(pod, f"usher-secret-{number}", copy, f"{folder}/{number}"))
    return mounts


def _secret_volume(pod: Json, name: str, secret: Json, path: str) -> Json:
    return pods.add_volume(pod, name, {"secret": secret | {"defaultMode": _READABLE}}, path, read_only=True)
