"""The Job of one attempt. Pure."""

import copy
import math
from dataclasses import dataclass

from usher.api import labels, workspaces
from usher.api.item import ItemSpec
from usher.api.resources import ITEMS, JOBS, Json, Ref
from usher.kube import builtin

MAX_ENV_INPUT = 32 * 1024
INPUT_DIRECTORY = "/var/run/usher"
WORKSPACE = "/workspace"


class BadTemplate(Exception):
    """The template is too misshapen even to be shown to the API server."""


@dataclass(frozen=True)
class Order:
    item: Ref
    item_uid: str
    spec: ItemSpec
    attempt: int
    seat: str  # as the pool spells it
    no_merge: bool
    input_fits_env: bool
    root: str = workspaces.DEFAULT_ROOT
    loop: str | None = None

    @property
    def job_name(self) -> str:
        return builtin.job_name(self.item.name, self.item_uid, self.attempt)


def fits_env(text: str) -> bool:
    return len(text.encode()) <= MAX_ENV_INPUT and "\0" not in text


def build(order: Order, template: Json) -> Json:
    ours = {
        labels.SEAT: order.seat,
        labels.POOL: order.spec.pool,
        labels.ITEM: order.item.name,
        labels.ITEM_UID: order.item_uid,
        labels.ATTEMPT: str(order.attempt),
    } | ({labels.LOOP: order.loop} if order.loop else {})
    try:
        pod = _pod(order, copy.deepcopy(template), ours)
    except (AttributeError, IndexError, KeyError, TypeError):
        raise BadTemplate(
            "a Pod template needs spec.containers, a list of containers, and each field in its usual shape"
        ) from None
    ref = Ref(order.item.namespace, order.job_name)
    owner = ITEMS.owner(order.item.name, order.item_uid)
    # This leaves word of a disruption on the Job, where it outlives the Pod. It also makes the Job
    # controller wait for a deleted Pod to end before it counts it.
    disruption = {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
    spec = {"suspend": True, "backoffLimit": 0, "podFailurePolicy": {"rules": [disruption]}, "template": pod}
    return JOBS.manifest(ref, labels=ours, ownerReferences=[owner]) | {"spec": spec}


def _pod(order: Order, pod: Json, ours: dict[str, str]) -> Json:
    meta = pod["metadata"] = pod.get("metadata") or {}
    spec, main = pod["spec"], builtin.main_container(pod)
    theirs = (meta.get("labels") or {}).items()
    meta["labels"] = {key: value for key, value in theirs if not key.startswith(labels.PREFIX)} | ours
    spec["restartPolicy"] = "Never"
    # Usher keeps the deadline itself. This one stops the run even while Usher is down.
    seconds = min(math.ceil(order.spec.deadline.total_seconds()), 2**31 - 1)
    spec["activeDeadlineSeconds"] = min(seconds, spec.get("activeDeadlineSeconds") or seconds)
    main.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")

    env = [
        {"name": "USHER_ITEM", "value": order.item.name},
        {"name": "USHER_ITEM_UID", "value": order.item_uid},
        {"name": "USHER_SEAT", "value": order.seat},
        {"name": "USHER_POOL", "value": order.spec.pool},
        {"name": "USHER_ATTEMPT", "value": str(order.attempt)},
        {"name": "USHER_NO_MERGE", "value": str(order.no_merge).lower()},
        *_input(order, pod),
        *_workspace(order, pod),
    ]
    # Ours come first, so that the others may refer to them, and the item's override the template's.
    others = [*(main.get("env") or []), *(each.dump() for each in order.spec.env)]
    reserved = {each["name"] for each in env} | {"USHER_INPUT"}
    main["env"] = env + [each for each in others if each.get("name") not in reserved]
    return pod


def _input(order: Order, pod: Json) -> list[Json]:
    """Kubernetes expands $(NAME) in an env value, but not in one that it fetches, so the input is fetched."""
    source: Json
    if order.spec.input_from:
        key = order.spec.input_from.config_map_key_ref
        source = {"configMapKeyRef": key.dump()}
        volume: Json = {"configMap": {"name": key.name, "items": [{"key": key.key, "path": "input"}]}}
    else:
        meta = pod["metadata"]
        meta["annotations"] = (meta.get("annotations") or {}) | {labels.INPUT: order.spec.input or ""}
        source = {"fieldRef": {"fieldPath": f"metadata.annotations['{labels.INPUT}']"}}
        volume = {"downwardAPI": {"items": [{"path": "input", **source}]}}
    _mount(pod, "usher-input", volume, {"mountPath": INPUT_DIRECTORY, "readOnly": True})
    env: list[Json] = [{"name": "USHER_INPUT_FILE", "value": f"{INPUT_DIRECTORY}/input"}]
    return [*env, {"name": "USHER_INPUT", "valueFrom": source}] if order.input_fits_env else env


def _workspace(order: Order, pod: Json) -> list[Json]:
    if order.spec.workspace is None:
        return []
    if order.spec.workspace.type == "Ephemeral":
        _mount(pod, "usher-workspace", {"emptyDir": {}}, {"mountPath": WORKSPACE})
        return [{"name": "USHER_WORKSPACE", "value": WORKSPACE}]
    own = f"{workspaces.runs(order.root, order.item.namespace)}/{order.job_name}"
    repos = workspaces.repos(order.root, order.item.namespace)
    for name, path in ("usher-workspace", own), ("usher-repos", repos):
        # Not DirectoryOrCreate, which only root could write in. The Pod waits for the node's steward.
        _mount(pod, name, {"hostPath": {"path": path, "type": "Directory"}}, {"mountPath": path})
    return [{"name": "USHER_WORKSPACE", "value": own}, {"name": "USHER_REPOS", "value": repos}]


def _mount(pod: Json, name: str, volume: Json, mount: Json) -> None:
    spec, main = pod["spec"], builtin.main_container(pod)
    spec["volumes"] = [*(spec.get("volumes") or []), {"name": name, **volume}]
    main["volumeMounts"] = [*(main.get("volumeMounts") or []), {"name": name, **mount}]
