"""HarnessQueueItem."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from usher.api.conditions import Conditions
from usher.api.labels import DEFAULT_POOL
from usher.api.money import Amount, Total
from usher.api.repository import Checkpoint, PullRequest, RepositoryUse
from usher.api.resources import Json
from usher.api.schema import (
    ONE_WRITER,
    Duration,
    LongName,
    Model,
    Name,
    Opaque,
    PositiveDuration,
    SeatName,
    Time,
    checked,
    duration,
    rule,
)

MAX_INPUT = 200 * 1024
DEFAULT_PROFILE = "default"
MAX_AFTER = 100
MAX_LOCKS = 16

VariableName = Annotated[str, Field(min_length=1, max_length=253)]
LockName = Annotated[str, Field(max_length=63, pattern=r"^[a-z0-9]([-a-z0-9_./]*[a-z0-9])?$")]
_SET: Json = {"x-kubernetes-list-type": "set"}

_FITS = checked(
    rule(f"bytes(self).size() <= {MAX_INPUT}", "may have at most 200 KiB; use inputFrom for more")
)

# On the item rather than its spec, because a Loop's item template may change freely.
ITEM_RULES = (
    rule("self.spec.seat == oldSelf.spec.seat", "cannot be changed", fieldPath=".spec.seat"),
    rule("self.spec.pool == oldSelf.spec.pool", "cannot be changed", fieldPath=".spec.pool"),
    # The API server cannot bound the cost of comparing optionals, and would refuse the CRD.
    rule(
        "has(self.spec.key) ? has(oldSelf.spec.key) && self.spec.key == oldSelf.spec.key"
        " : !has(oldSelf.spec.key)",
        "cannot be changed",
        fieldPath=".spec.key",
    ),
    rule(
        "!has(self.spec.after) || !(self.metadata.name in self.spec.after)",
        "an item cannot come after itself",
        fieldPath=".spec.after",
    ),
)


class Phase(StrEnum):
    QUEUED = "Queued"
    STARTING = "Starting"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


FINAL = frozenset({Phase.SUCCEEDED, Phase.FAILED, Phase.CANCELLED})


class Health(StrEnum):
    UNMEASURED = "Unmeasured"
    ZOMBIE = "Zombie"
    INFECTED = "Infected"
    STALLED = "Stalled"
    SLOW = "Slow"
    HEALTHY = "Healthy"


class KeyRef(Model):
    name: LongName
    """The ConfigMap, in the item's namespace."""
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")
    """The key that holds the input."""


class InputSource(Model):
    config_map_key_ref: KeyRef
    """A key of a ConfigMap."""


class EnvVar(Model):
    name: VariableName
    """The variable. Those that Usher sets itself cannot be replaced."""
    value: str | None = None
    """Its value. As in any Pod, $(NAME) is expanded."""
    value_from: Opaque | None = None
    """A source of the value, as in a Pod: secretKeyRef, configMapKeyRef and so on."""


class Workspace(Model):
    type: Literal["Ephemeral", "Node"]
    """Ephemeral is an emptyDir. Node is a directory on the node, which the steward judges afterwards."""


class ItemSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=checked(
            rule(
                "!(has(self.input) && has(self.inputFrom))",
                "set input or inputFrom, not both",
                fieldPath=".inputFrom",
            ),
            rule(
                "!(has(self.profile) && has(self.template))",
                "set profile or template, not both",
                fieldPath=".template",
            ),
        )
    )

    seat: SeatName
    """The seat that the work is charged to, in any letter case. Immutable."""
    input: Annotated[str, Field(max_length=MAX_INPUT, json_schema_extra=_FITS)] | None = None
    """What to do, up to 200 KiB. The run finds these exact bytes in the file $USHER_INPUT_FILE."""
    input_from: InputSource | None = None
    """Where to find the input, in place of input."""
    pool: Name = DEFAULT_POOL
    """The pool. Immutable."""
    profile: Name | None = None
    """The pool's Pod template to run. Without profile or template, the profile called default."""
    template: Opaque | None = None
    """A Pod template of the item's own, in place of a profile."""
    env: list[EnvVar] = Field(default_factory=list, max_length=256)
    """Variables added to the main container. The profile's itemEnv may limit them."""
    priority: int = Field(default=0, ge=-(2**31), le=2**31 - 1)
    """Higher goes first within the seat."""
    skip_stagger: bool = False
    """Do not wait for the stagger. Every other gate applies, and the next launch still waits."""
    no_merge: bool = False
    """Advice to the run, in $USHER_NO_MERGE, not to land its result."""
    suspend: bool = False
    """Stay queued and let others pass. It does not stop an attempt that has been launched."""
    cancel: bool = False
    """End the item, stopping its Pod if it has one."""
    retries: int = Field(default=0, ge=0, le=100)
    """Further attempts after the run's own failure."""
    disruption_retries: int = Field(default=2, ge=0, le=100)
    """Further attempts after an eviction, a preemption or a lost node."""
    start_deadline: PositiveDuration = duration("10m")
    """The most time from launch until the main container starts."""
    deadline: PositiveDuration = duration("3h")
    """The most time from launch until the end, for each attempt."""
    queue_deadline: PositiveDuration | None = None
    """Give up if the item has never run this long after its creation."""
    max_cost: Amount | None = None
    """The most that all of its attempts may cost, such as "2.50". It cannot raise a budget's perRun."""
    after: list[Name] = Field(default_factory=list, max_length=MAX_AFTER, json_schema_extra=_SET)
    """Up to 100 items of this namespace that must succeed first. Their results are in $USHER_RESULTS_DIR."""
    locks: list[LockName] = Field(default_factory=list, max_length=MAX_LOCKS, json_schema_extra=_SET)
    """Up to 16 names, in lower case. No two runs of this namespace hold the same one."""
    workspace: Workspace | None = None
    """A directory for each attempt to work in, named in $USHER_WORKSPACE."""
    repository: RepositoryUse | None = None
    """A repository to work in. Usher checks it out, saves the work as it goes, and delivers it."""
    key: str | None = Field(default=None, min_length=1, max_length=253)
    """A second unfinished item with this key in the namespace ends as a Duplicate. Immutable."""
    parent: str | None = Field(
        default=None, max_length=127, pattern=r"^([a-z0-9][-a-z0-9]*/)?[a-z0-9][-a-z0-9.]*$"
    )
    """The item that spawned this one: its name, or namespace/name."""
    card: str | None = Field(default=None, min_length=1, max_length=253)
    """The larger task that this belongs to."""
    ttl_after_finished: Duration | None = None
    """Delete the item this long after its end. Under GitOps a deleted item would run again."""


class Ending(Model):
    reason: str
    """Why, as one word for programs."""
    message: str
    """Why, as a sentence for people."""


class Usage(Model):
    cost: Total | None = None
    """The cost, by the run's own word."""
    input_tokens: int | None = None
    """The tokens that the model read."""
    output_tokens: int | None = None
    """The tokens that it wrote."""


class Limit(Model):
    reported_at: Time
    """When the run said so."""
    until: Time | None = None
    """When the limit ends, if the provider has said."""


class Attempt(Ending):
    attempt: int
    """The attempt, from 1."""
    job_name: str | None = None
    """Its Job."""
    node: str | None = None
    """The node that it ran on."""
    exit_code: int | None = None
    """The main container's exit code."""
    launched_at: Time | None = None
    """When it was launched."""
    started_at: Time | None = None
    """When the main container started."""
    finished_at: Time
    """When its end was recorded."""
    cost: Total | None = None
    """The highest total that it reported."""
    charged: Total | None = None
    """What its day was charged, if it had a cap."""


class KeptLog(Model):
    url: str | None = None
    """The folder in the bucket that holds it."""
    finished: bool = False
    """Nothing more will be added there."""
    message: str | None = None
    """Why it is not kept, or not all of it."""


class ItemStatus(Model):
    model_config = ConfigDict(json_schema_extra=ONE_WRITER)

    observed_generation: int | None = None
    """The generation of the spec that this status describes."""
    phase: Phase | None = None
    """Queued, Starting, Running, or one of the ends, which are final: Succeeded, Failed, Cancelled."""
    reason: str | None = None
    """Why the item is in this phase, as one word for programs."""
    message: str | None = None
    """Why the item is in this phase, as a sentence for people."""
    conditions: Conditions = []
    """Admitted, Finished (any end) and Succeeded."""
    attempt: int = 0
    """The latest attempt, from 1. 0 until the first launch."""
    job_name: str | None = None
    """The latest attempt's Job."""
    job_uid: str | None = None
    """That Job's UID."""
    pod_name: str | None = None
    """The latest attempt's Pod."""
    node: str | None = None
    """The node that it runs on."""
    exit_code: int | None = None
    """The main container's exit code."""
    result: str | None = None
    """The run's termination message, or after a failure the end of its log."""
    branch: str | None = None
    """The repository's branch that the work is for."""
    checkpoint: Checkpoint | None = None
    """The latest copy of work that has not been delivered."""
    left_out: list[str] | None = None
    """What the checkpoint or the delivery does not hold, each with its cause. A long list is cut."""
    pull_request: PullRequest | None = None
    """The pull request that the work was delivered to."""
    usage: Usage | None = None
    """What all of its attempts have reported."""
    attempt_usage: Usage | None = None
    """What the latest attempt has reported."""
    max_cost: Total | None = None
    """The latest attempt's cap: what the earlier ones had left."""
    limit: Limit | None = None
    """Set if the latest attempt reported that the model's provider takes no more for now."""
    profile_digest: str | None = None
    """Tells whether the profile has been edited since the latest attempt was launched."""
    after: dict[str, str] | None = None
    """The items of spec.after that have succeeded, with their results."""
    launched_at: Time | None = None
    """When the latest attempt was launched."""
    started_at: Time | None = None
    """When its main container started."""
    finished_at: Time | None = None
    """When the item ended."""
    health: Health | None = None
    """The guardian's class for the running attempt."""
    health_reason: str | None = None
    """Why it is in that class, unless it is Healthy."""
    cause: str | None = None
    """The digest of the cause that the running attempt has reported."""
    ending: Ending | None = None
    """Set while an attempt whose outcome is settled waits for its Pod to stop."""
    retry_at: Time | None = None
    """When the back-off after the latest attempt ends."""
    retries_used: int = 0
    """How many of spec.retries have been used."""
    disruption_retries_used: int = 0
    """How many of spec.disruptionRetries have been used."""
    requeues: int | None = None
    """How often it has queued again after a provider's limit, or as a hold's probe. 20 times at most."""
    logs: dict[str, KeptLog] | None = None
    """By attempt: where its log is in the bucket, or why it is not kept."""
    history: list[Attempt] = []
    """The last ten attempts that have ended, oldest first."""
