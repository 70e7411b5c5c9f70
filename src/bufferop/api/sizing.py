"""`spec.bufferPods`: how many buffer pods there are."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from bufferop.api.duration import PATTERN, check_duration
from bufferop.api.fields import (
    MAX_ITEMS,
    ApiGroup,
    Kind,
    LabelMap,
    Model,
    ObjectName,
    QuantityMap,
    cel_rule,
)
from bufferop.api.per import Per
from bufferop.api.placeholder import check_resource_names
from bufferop.api.scheduling import LabelSelector
from bufferop.cluster.workload_kind import (
    APPS,
    BATCH,
    CRON_JOB,
    WATCHED_KINDS,
    WorkloadKey,
    qualified_kind,
)

MAX_BUFFER_PODS = 10_000

Ratio = Annotated[float, Field(ge=0, le=10**9, allow_inf_nan=False)]
Step = Annotated[list[Annotated[int, Field(ge=0, le=10**9)]], Field(min_length=2, max_length=2)]


class Auto(Model):
    watermark: int = Field(20, ge=1, le=90)
    """The percentage of demand plus buffer to keep free."""


class Adaptive(Model):
    instant_start_percent: float = Field(95, ge=50, le=99.9)
    """The share of new workload pods in scope that should start without waiting for a node."""


class Linear(Model):
    model_config = cel_rule(
        "has(self.nodesPerReplica) && self.nodesPerReplica > 0.0"
        " || has(self.coresPerReplica) && self.coresPerReplica > 0.0",
        "set nodesPerReplica or coresPerReplica above 0",
    )

    nodes_per_replica: Ratio | None = None
    """One buffer pod for every so many nodes. Fractions are exact, and 0 turns it off."""
    cores_per_replica: Ratio | None = None
    """One buffer pod for every so many cores. The larger of the two results counts."""
    prevent_single_point_failure: bool | None = None
    """At least 2 buffer pods when more than one node is counted."""

    @model_validator(mode="after")
    def _has_a_ratio(self) -> Self:
        if not (self.nodes_per_replica or self.cores_per_replica):
            raise ValueError("set nodesPerReplica or coresPerReplica above 0")
        return self


class Ladder(Model):
    nodes_to_replicas: list[Step] = Field(default_factory=list, max_length=MAX_ITEMS)
    """Pairs of [nodes, buffer pods]. The highest step at or below the count applies, else the
    lowest."""
    cores_to_replicas: list[Step] = Field(default_factory=list, max_length=MAX_ITEMS)
    """Pairs of [cores, buffer pods]. The larger of the two results counts."""

    @model_validator(mode="after")
    def _has_a_step(self) -> Self:
        if not (self.nodes_to_replicas or self.cores_to_replicas):
            raise ValueError("give nodesToReplicas or coresToReplicas a step, such as [[0, 1]]")
        return self


class Proportional(Model):
    model_config = cel_rule("has(self.linear) != has(self.ladder)", "set either linear or ladder")

    basis: Literal["busy", "all"] = "busy"
    """busy counts only nodes with a workload pod. all counts as cluster-proportional-autoscaler
    does, the nodes that the buffer causes included."""
    node_selector: LabelMap | None = None
    """The nodes to count, whatever their taints; {} is all. Left out, the buffer pods' scope."""
    include_unschedulable_nodes: bool | None = None
    """Also count nodes that are cordoned or not Ready."""
    linear: Linear | None = None
    """A size in proportion to the count."""
    ladder: Ladder | None = None
    """A size that goes up in steps."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if (self.linear is None) == (self.ladder is None):
            raise ValueError("set either linear or ladder")
        return self


class WorkloadReference(Model):
    model_config = cel_rule(
        "has(self.apiGroup) && self.apiGroup != 'apps' ? has(self.kind) : !has(self.kind)"
        " || self.kind in ['Deployment', 'StatefulSet', 'ReplicaSet']"
        " || self.kind == 'CronJob' && !has(self.apiGroup)",
        "give kind and apiGroup together; apps has Deployment, StatefulSet and ReplicaSet",
    )

    api_group: ApiGroup | None = None
    """Left out, apps, or batch for a CronJob."""
    kind: Kind | None = None
    """Left out, Deployment. Also StatefulSet and CronJob, and with rights to it, any kind with a
    scale subresource and a pod template, such as Rollout."""
    name: ObjectName
    """The workload's name."""
    namespace: ObjectName | None = None
    """Left out, the config's own."""
    percentage: int | None = Field(None, ge=0, le=1000)
    """For the workload strategy: buffer pods as a percentage of its replicas, rounded up. For a
    CronJob under any strategy: of its parallelism, and 100 if left out."""
    lead_time: str | None = Field(None, max_length=32, json_schema_extra={"pattern": PATTERN})
    """For a CronJob: how long before each run its room is made, such as 15m. Left out, 10m."""
    round_down: bool | None = None
    """Round the percentage down, as Cluster Autoscaler up to 1.36 does for a CapacityBuffer."""

    @field_validator("lead_time")
    @classmethod
    def _is_a_duration(cls, duration: str | None) -> str | None:
        return None if duration is None else check_duration(duration)

    @model_validator(mode="after")
    def _group_has_the_kind(self) -> Self:
        if self.group != APPS:
            if self.kind is None:
                raise ValueError("an apiGroup other than apps needs a kind; add it")
        elif self.kind not in (None, *WATCHED_KINDS, "ReplicaSet"):
            raise ValueError(
                f"apps has no kind {self.kind} that can be scaled; use Deployment, StatefulSet or"
                " ReplicaSet, or add the kind's apiGroup, such as argoproj.io"
            )
        return self

    def key(self, default_namespace: str) -> WorkloadKey:
        kind = qualified_kind(self.group, self.kind or "Deployment")
        return kind, self.namespace or default_namespace, self.name

    @property
    def group(self) -> str:
        usual = BATCH if self.kind == "CronJob" else APPS
        return usual if self.api_group is None else self.api_group

    @property
    def is_cron_job(self) -> bool:
        return self.key("")[0] == CRON_JOB


class BufferPods(Model):
    model_config = cel_rule(
        "(self.strategy != 'proportional' || has(self.proportional))"
        " && (self.strategy != 'workload' || has(self.workload) && (has(self.workload.percentage)"
        " || has(self.workload.kind) && self.workload.kind == 'CronJob'))",
        "strategy proportional needs proportional, and workload needs workload.percentage",
    )

    number: int = Field(ge=0, le=MAX_BUFFER_PODS)
    """How many buffer pods to keep. Under a computed strategy, the least to keep."""
    strategy: Literal["fixed", "auto", "proportional", "workload", "adaptive"] = "fixed"
    """fixed keeps number pods. auto follows the requests of workload pods, proportional the
    nodes, and workload the replicas of one workload. adaptive learns the size that meets a goal."""
    backend: Literal["pods", "capacityBuffer"] | None = None
    """What holds the room: pause pods, or virtual pods inside an autoscaler that supports
    CapacityBuffer. Left out, pods."""
    max: int = Field(200, ge=0, le=MAX_BUFFER_PODS)
    """The most that a computed strategy may ask for. It never cuts below number."""
    limits: QuantityMap | None = None
    """The most that all buffer pods together may request, of any resource. It beats number."""
    per: Per | None = None
    """A group in each zone or other domain. number and max are then for each, and limits for all
    together."""
    pod_selector: LabelSelector | None = None
    """The workload pods that auto, adaptive, refill and the start metrics count. Left out, all in
    scope."""
    auto: Auto | None = None
    """Settings of the auto strategy."""
    proportional: Proportional | None = None
    """Settings of the proportional strategy, named as in cluster-proportional-autoscaler."""
    adaptive: Adaptive | None = None
    """Settings of the adaptive strategy."""
    workload: WorkloadReference | None = None
    """Under any strategy, buffer pods copy the requests and the placement of this workload's
    pods, unless placeholderPod.bufferPod states them."""

    @field_validator("limits")
    @classmethod
    def _names_resources(cls, limits: dict[str, str] | None) -> dict[str, str] | None:
        check_resource_names(limits or ())
        return limits

    @model_validator(mode="after")
    def _has_its_strategys_settings(self) -> Self:
        if self.strategy == "proportional" and self.proportional is None:
            raise ValueError("strategy proportional needs proportional; add linear or ladder there")
        is_sized = self.workload and (self.workload.percentage is not None or self.has_runs)
        if self.strategy == "workload" and not is_sized:
            raise ValueError("strategy workload needs workload.name and workload.percentage")
        return self

    @property
    def has_runs(self) -> bool:
        return self.workload is not None and self.workload.is_cron_job

    @property
    def goal_percent(self) -> float:
        return (self.adaptive or Adaptive()).instant_start_percent

    @property
    def watermark(self) -> int:
        return (self.auto or Auto()).watermark
