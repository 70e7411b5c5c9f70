"""A BufferConfig's `spec`. The attribute docstrings are what `kubectl explain` prints."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from bufferop.api.fields import (
    MAX_ITEMS,
    Currency,
    FieldError,
    MapKey,
    Model,
    cel_rule,
    keyed_by,
    refuse_all,
    refuse_duplicates,
    refuse_too_many_values,
)
from bufferop.api.node_buffer import CONTROLLER_LABELS, NodeBuffer
from bufferop.api.per import MAX_DOMAINS, most_groups
from bufferop.api.placeholder import PlaceholderPod, check_resource_names
from bufferop.api.runs import RUNS
from bufferop.api.schedule import Schedule
from bufferop.api.sizing import BufferPods
from bufferop.api.status import LEAST_SHAPES, MAX_GROUPS, MAX_SHAPES_IN_ALL
from bufferop.cluster.node import CORES_PER_DEVICE, accelerators_per_unit
from bufferop.cluster.quantity import CPU, Resources, is_in_bytes
from bufferop.cluster.requests import requests_of
from bufferop.loader.tree import FieldPath, dotted

HOURS_PER_MONTH = 730
_MAX_SECONDS = 2**31 - 1

Price = Annotated[float, Field(ge=0, le=10**9, allow_inf_nan=False)]


class Pricing(Model):
    model_config = cel_rule(
        "!has(self.monthlyBudget) || size(self.perHour) > 0",
        "a budget needs prices; set pricing.perHour",
    )

    currency: Currency | None = None
    """Shown beside the cost, such as USD or €."""
    per_hour: dict[MapKey, Price] = Field(max_length=MAX_ITEMS)
    """The price of an hour of one core, one GiB of memory or storage, or one unit of any other
    resource. A spare node costs its allocatable."""
    monthly_budget: float | None = Field(None, ge=0, le=10**15, allow_inf_nan=False)
    """The most that the buffer may add to the bill in any 30 days. What counts is the allocatable
    of the nodes that would not be there without it, at the prices in perHour. Room on nodes that
    are needed anyway is free.

    An adaptive buffer paces itself: it holds only the pods that save most starts for their cost,
    even if it then misses its goal. Every other size is held in full for as long as the budget
    lasts. When too little is left to pay for 20 more minutes, every placeholder is removed, until
    earlier days have dropped out of the 30 or the budget is raised.

    What was spent is kept in the status, so it survives a failover, an edit and `suspend`, but not
    deleting the config. Nothing enforces the budget while no operator runs."""

    @field_validator("per_hour")
    @classmethod
    def _names_resources(cls, prices: dict[str, float]) -> dict[str, float]:
        check_resource_names(prices)
        return prices

    @model_validator(mode="after")
    def _budget_has_prices(self) -> Self:
        if self.monthly_budget is not None and not any(self.per_hour.values()):
            fix = "monthlyBudget needs a price above zero; set one, such as {cpu: 0.04}"
            refuse_all([FieldError(("perHour",), fix)])
        return self

    def per_month(self, amounts: Resources) -> float:
        prices = self.per_hour
        if self.monthly_budget is not None:
            # GPUs that cost nothing would pass any budget.
            gpu = CORES_PER_DEVICE * prices.get(CPU, 0)
            prices = {name: gpu * accelerators_per_unit(name) for name in amounts} | prices
        return HOURS_PER_MONTH * sum(
            price * amounts.get(name, 0) / _priced_unit(name) for name, price in prices.items()
        )


def _priced_unit(resource: str) -> int:
    return 1000 if resource == CPU else 2**30 if is_in_bytes(resource) else 1


class Control(Model):
    reconcile_interval: int = Field(30, ge=10, le=_MAX_SECONDS)
    """Seconds between checks when nothing happens, and between writes of statistics alone. It is
    only a safety net, because events drive the operator's work."""
    scale_up_cooldown: int = Field(300, ge=0, le=_MAX_SECONDS)
    """Seconds from one rise of a group's target to the next. The first fill counts as a rise.
    Replacements never wait, and neither do the rises of adaptive buffer pods."""
    scale_down_cooldown: int = Field(600, ge=0, le=_MAX_SECONDS)
    """Seconds from any change of a group's target to a fall. While a fall waits, the pods that have
    a node stay, but none is created above the wanted size and unscheduled ones are deleted. A
    computed size falls only to the highest value that was wanted during this time, and can fall up
    to a tenth of the cooldown late.

    Cooldowns apply to edits too, so set one to 0 along with an edit that must take effect now. They
    never delay the first fill, a replacement, `suspend`, a lowered cap, a share of the operator's
    caps that comes free, a window that opens or closes, or switching anchors off. They are kept in
    the status, so they survive restarts, and a jump of the clock does not change them."""
    enable_node_anchor: bool = True
    """Set this to false to remove every anchor immediately."""
    yield_to_non_preempting: bool = True
    """Whether to delete placeholders for a Pending pod that outranks them but has preemptionPolicy
    Never. The operator deletes the fewest on one node that let the pod fit, and replaces them when
    the pod is bound, or within 60 s.

    Nothing is deleted for a pod that would not fit anyway. The operator does not look at pod
    affinity, spread constraints or volumes here, so it can be wrong. It therefore gives each pod
    room only once, and tries one pod of a controller first. If that pod does not use the room, the
    others get none for 10 minutes."""


class Spec(Model):
    model_config = cel_rule(
        "(self.bufferPods.number == 0 && (self.bufferPods.strategy == 'fixed'"
        " || has(self.nodeBuffer) && self.nodeBuffer.strategy == 'node-only'))"
        " || has(self.bufferPods.workload)"
        " || self.bufferPods.strategy == 'adaptive'"
        " || has(self.placeholderPod) && (has(self.placeholderPod.resources)"
        " || has(self.placeholderPod.bufferPod) && has(self.placeholderPod.bufferPod.resources))",
        "buffer pods need a shape; set placeholderPod.resources.requests",
    )

    buffer_pods: BufferPods
    """Buffer pods are placeholders that reserve CPU, memory or GPUs until a real pod needs them.

    When the scheduler has preempted for one pod of a controller and at least four others wait, the
    operator deletes the buffer pods that those need. It holds their replacements back until the
    burst is bound, for at most 8 s. It does not do this for pods with pod affinity or
    anti-affinity, ports, volumes or claims, which may be unable to use the room."""
    node_buffer: NodeBuffer | None = None
    """Anchors are placeholders that keep whole nodes. Without this section there are none."""
    placeholder_pod: PlaceholderPod | None = None
    """What buffer pods and anchors look like, and where they run. Each kind takes a field from its
    own section (bufferPod or nodeAnchor), then for buffer pods from bufferPods.workload, and then
    from the top level.

    After an edit, the operator tries the new pod in a dry run. It then replaces the placeholders a
    tenth at a time, deleting first, and pauses until the new pods run. A mistyped image therefore
    costs a tenth of the buffer. If an edit leaves no node in scope for a size that follows the
    scope, or makes one pod larger than bufferPods.limits, the group stays as it is and its status
    says so.

    A placeholder is judged as admission leaves it. The dry run is repeated every minute, and each
    new pod has a scheduling gate until the operator has found it harmless. There is no gate before
    Kubernetes 1.27, or for an hour after a role or policy has refused to let one be lifted. The
    scheduler may then preempt for a harmful pod before it is deleted.

    Every placeholder is marked `safe-to-evict`, so that Cluster Autoscaler may move it."""
    control: Control = Field(default_factory=Control, json_schema_extra={"default": {}})
    """Cooldowns and switches."""
    schedules: list[Schedule] = Field(
        default_factory=list, max_length=MAX_ITEMS, json_schema_extra=keyed_by("name")
    )
    """Windows of time in which other sizes apply, whether larger or smaller. Where windows overlap,
    the largest size wins. An operator that starts inside a window applies it."""
    pricing: Pricing | None = None
    """Prices, for the cost in status and metrics, and a budget. Without a budget they decide
    nothing."""
    observe_only: bool | None = None
    """Set this to true to try a config out. It then has no pod and no CapacityBuffer, and takes no
    share of the operator's caps, but it learns and sizes as if it were live. status.observed gives
    the share of starts that would have been instant, beside the real share, and the cost.
    wouldHold in status.groups gives the sizes. Setting it to false keeps what was learned."""
    suspend: bool = False
    """Set this to true to remove every placeholder immediately, even of an invalid config. When you
    resume the config, it fills with no cooldown."""

    @model_validator(mode="before")
    @classmethod
    def _is_not_too_large(cls, given: object) -> object:
        refuse_too_many_values(given)
        return given

    @field_validator("schedules")
    @classmethod
    def _names_differ(cls, schedules: list[Schedule]) -> list[Schedule]:
        refuse_duplicates("schedules", [schedule.name for schedule in schedules])
        return schedules

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        refuse_all(
            [
                *self._unknown_pools(),
                *self._name_of_the_runs(),
                *self._lack_of_shape(),
                *self._workload_marks(),
                *self._too_many_groups(),
                *self._lack_of_workload(),
            ]
        )
        return self

    def _too_many_groups(self) -> Iterator[FieldError]:
        buffers = most_groups(self.buffer_pods.per) * (LEAST_SHAPES if self.learns_shapes else 1)
        if (groups := buffers + self._most_anchor_groups) > MAX_GROUPS:
            yield FieldError(
                ("nodeBuffer", "nodePools"),
                f"per could make {groups} groups, and a config may have {MAX_GROUPS}; state"
                f" per.values, without which a per counts as {MAX_DOMAINS}, or split the pools"
                " among several configs",
            )

    def _unknown_pools(self) -> Iterator[FieldError]:
        known = {pool.name for pool in self.node_buffer.node_pools} if self.node_buffer else set()
        for index, schedule in enumerate(self.schedules):
            pools = schedule.node_buffer.node_pools if schedule.node_buffer else ()
            for position, pool in enumerate(pools):
                if pool.name not in known:
                    yield FieldError(
                        ("schedules", index, "nodeBuffer", "nodePools", position, "name"),
                        f"there is no pool {pool.name}; correct that, or add it to"
                        " nodeBuffer.nodePools",
                    )

    def _name_of_the_runs(self) -> Iterator[FieldError]:
        for index, schedule in enumerate(self.schedules):
            if schedule.name == RUNS and self.buffer_pods.has_runs:
                yield FieldError(
                    ("schedules", index, "name"),
                    f"{RUNS} is the window of the CronJob's runs; choose another name",
                )

    def _lack_of_workload(self) -> Iterator[FieldError]:
        if self.pod.pre_pull and self.pod.pre_pull.from_workload and not self.buffer_pods.workload:
            yield FieldError(
                ("placeholderPod", "prePull", "fromWorkload"),
                "there is no workload; set bufferPods.workload, or list the images under images",
            )

    def _lack_of_shape(self) -> Iterator[FieldError]:
        resources = self.pod.buffer_resources
        if (
            self.can_have_buffer_pods
            and not (self.copies_shape or self.learns_shapes)
            and not (resources and any(requests_of(resources.manifest()).values()))
        ):
            yield FieldError(
                self.shape_field[:-1],
                f"buffer pods need a shape; set {dotted(self.shape_field)}.requests above zero,"
                " such as {cpu: 500m, memory: 1Gi}",
            )

    def _workload_marks(self) -> Iterator[FieldError]:
        if self.node_buffer is not None:
            for key in (*CONTROLLER_LABELS, *self.node_buffer.workload_labels):
                if key in self.pod.labels:
                    yield FieldError(
                        ("placeholderPod", "labels", key), f"{key} marks workload pods; remove it"
                    )

    def with_real_pods(self) -> Self:
        """For estimates, in which virtual pods take the same room as real ones."""
        pods = self.buffer_pods.model_copy(update={"backend": None})
        return self.model_copy(update={"buffer_pods": pods})

    @property
    def divides_by_shape(self) -> bool:
        """Whether a smaller shape gives more pods."""
        return self.strategy in ("auto", "adaptive")

    @property
    def learns_shapes(self) -> bool:
        is_given = self.pod.buffer_resources is not None or self.copies_shape
        return self.strategy == "adaptive" and not is_given

    @property
    def most_shapes(self) -> int:
        """How many it may learn, over all domains."""
        return min(MAX_SHAPES_IN_ALL, MAX_GROUPS - self._most_anchor_groups)

    @property
    def _most_anchor_groups(self) -> int:
        if (nodes := self.node_buffer) is None:
            return 0
        pers = [nodes.per, *(pool.per for pool in nodes.node_pools)]
        return sum(map(most_groups, pers)) + nodes.holds

    @property
    def copies_shape(self) -> bool:
        """Whether buffer pods take their requests from a workload, if that has any."""
        return self.buffer_pods.workload is not None and not self.pod.states_resources

    @property
    def shape_field(self) -> FieldPath:
        """The `resources` that buffer pods go by, a workload's aside."""
        return (
            "placeholderPod",
            *(["bufferPod"] if self.pod.states_resources else []),
            "resources",
        )

    @property
    def pod(self) -> PlaceholderPod:
        return self.placeholder_pod or PlaceholderPod()

    @property
    def strategy(self) -> str:
        """The strategy in force for buffer pods."""
        node_only = self.node_buffer is not None and self.node_buffer.strategy == "node-only"
        return "fixed" if node_only else self.buffer_pods.strategy

    @property
    def can_have_buffer_pods(self) -> bool:
        scheduled = any(each.buffer_pods and each.buffer_pods.number for each in self.schedules)
        pods = self.buffer_pods
        return pods.number > 0 or self.strategy != "fixed" or scheduled or pods.has_runs

    @property
    def uses_room_up(self) -> bool:
        return self.buffer_pods.has_runs or any(each.refill is False for each in self.schedules)

    @property
    def anchors(self) -> NodeBuffer | None:
        """`nodeBuffer`, unless anchors are switched off."""
        if self.node_buffer is None or self.node_buffer.strategy == "resource-only":
            return None
        return self.node_buffer if self.control.enable_node_anchor else None
