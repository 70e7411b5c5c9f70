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
    """The percentage of demand plus buffer to keep free. Demand is what the workload pods on nodes
    in scope request. The size is demand * watermark / (100 - watermark), divided by one buffer
    pod's request, for whichever requested resource gives the most pods."""


class Adaptive(Model):
    instant_start_percent: float = Field(95, ge=50, le=99.9)
    """The share of new workload pods in scope that should start at once, without waiting for a
    node."""
    learn_placement: bool | None = None
    """Whether a learned shape also takes the node selector, required node affinity, tolerations
    and RuntimeClass of its pods. With true, one config serves every pool that its own selector
    allows, tainted ones included. With false, it serves only the nodes that its own tolerations
    admit. It has no effect on a shape that is given.

    Left out, it stays as it was. That is true for a new config, and false for one that was adaptive
    under a release without this field, so that an upgrade buys nothing in a new pool."""


class Linear(Model):
    model_config = cel_rule(
        "has(self.nodesPerReplica) && self.nodesPerReplica > 0.0"
        " || has(self.coresPerReplica) && self.coresPerReplica > 0.0",
        "set nodesPerReplica or coresPerReplica above 0",
    )

    nodes_per_replica: Ratio | None = None
    """One buffer pod for every so many nodes. Fractions are exact, and 0 turns it off."""
    cores_per_replica: Ratio | None = None
    """One buffer pod for every so many cores of allocatable CPU, which is summed and rounded up.
    The larger of the two results counts."""
    prevent_single_point_failure: bool | None = None
    """Whether to keep at least 2 buffer pods when more than one node is counted."""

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
    """With `busy`, only nodes that have a workload pod are counted, so the size falls with the
    load. With `all`, the nodes that the buffer itself causes are counted too, as
    cluster-proportional-autoscaler does."""
    node_selector: LabelMap | None = None
    """The nodes to count, whatever their taints. `{}` is every node. By default, the nodes in the
    buffer pods' scope are counted."""
    include_unschedulable_nodes: bool | None = None
    """Whether to count nodes that are cordoned or not Ready too."""
    linear: Linear | None = None
    """A size in proportion to the count. Set either this or `ladder`."""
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
    """The API group of the kind. The default is apps, or batch for a CronJob."""
    kind: Kind | None = None
    """Deployment, which is the default, StatefulSet, CronJob or another kind, such as Rollout. Any
    namespaced kind works that has a scale subresource, and a pod template at spec.template or in a
    Deployment that spec.workloadRef names. The operator needs rights to such a kind, and watches at
    most 16 of them.

    For a CronJob, room is made before each run and the run uses it up. What is left 5 minutes after
    the run was due is given up. The config follows the CronJob's template, `schedule`, timeZone (or
    else UTC) and `suspend`. A schedule of `@every` is refused, and a Job that you start by hand is
    not a run."""
    name: ObjectName
    """The workload's name."""
    namespace: ObjectName | None = None
    """The workload's namespace. The default is the config's own."""
    percentage: int | None = Field(None, ge=0, le=1000)
    """Under the `workload` strategy, the number of buffer pods as a percentage of the workload's
    replicas, rounded up. For a CronJob under any strategy, it is a percentage of the job's
    parallelism, and 100 by default."""
    lead_time: str | None = Field(None, max_length=32, json_schema_extra={"pattern": PATTERN})
    """For a CronJob, how long before each run its room is made, such as 15m. The default is 10m. If
    runs are closer together than this, the buffer refills as an ordinary one does."""
    round_down: bool | None = None
    """Whether to round the percentage down, as Cluster Autoscaler up to 1.36 does for a
    CapacityBuffer."""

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

    number: int = Field(0, ge=0, le=MAX_BUFFER_PODS)
    """How many buffer pods to keep. Under a computed strategy, it is the least to keep. `kubectl
    scale` sets it."""
    strategy: Literal["fixed", "auto", "proportional", "workload", "adaptive"] = "fixed"
    """`fixed` keeps `number` pods. The others compute a size: `auto` from the requests of workload
    pods, `proportional` from the nodes, and `workload` from the replicas of one workload.
    `adaptive` learns the size that meets a goal."""
    backend: Literal["pods", "capacityBuffer"] | None = None
    """What holds the room. With `pods`, the default, it is pause pods. With capacityBuffer it is
    virtual pods inside an autoscaler that supports CapacityBuffer. Each group is then a PodTemplate
    and a CapacityBuffer of v1beta1 or v1alpha1, and anchors stay real pods.

    For virtual pods, Ready comes from bufferop's model of where they fit, and under Karpenter it
    never counts more than Karpenter does. They use up no ResourceQuota, and only Cluster Autoscaler
    from 1.35 cuts them to one, by their requests. An edit of the shape applies to the whole buffer
    at the same time. The PodTemplate holds the pod as admission leaves it, except for Cluster
    Autoscaler from 1.36, which runs admission itself.

    A switch in either direction keeps the nodes and buys none: the old backend goes once the new
    one has been accepted. The commands `plan` and `simulate` count virtual pods as real ones."""
    max: int = Field(200, ge=0, le=MAX_BUFFER_PODS)
    """The most pods that a computed strategy may ask for. It never cuts below `number`."""
    limits: QuantityMap | None = None
    """The most that all buffer pods together may request, of any resource. It applies last, so it
    can cut below `number`. Under `per` it cuts the largest groups first: room for 10 pods, where
    zones ask for 2, 6 and 9, gives 2, 4 and 4."""
    per: Per | None = None
    """Keep a separate group in each zone, or for each value of another node label. Each value is
    called a domain. `number` and `max` then apply to each domain, in schedules too, and `limits`
    applies to all of them together.

    The strategies `auto`, `proportional` and `adaptive` go by the demand, the nodes or the history
    of each domain. The `workload` strategy gives each an equal share, rounded up. Spread
    constraints on the same key are left out of the pods. Turning `per` on or off replaces the pods
    a tenth at a time, with no cooldown, and an adaptive buffer keeps what it has learned.

    `kubectl scale` sets the number for each domain, while status.replicas is the sum, so a
    HorizontalPodAutoscaler on the config will overshoot."""
    pod_selector: LabelSelector | None = None
    """Which workload pods count for the `auto` and `adaptive` strategies, for windows that do not
    refill, and for the metrics of starts. By default, all pods in scope count."""
    auto: Auto | None = None
    """Settings of the `auto` strategy."""
    proportional: Proportional | None = None
    """Settings of the `proportional` strategy. The names and rules are those of
    cluster-proportional-autoscaler, with `number` and `max` as its `min` and `max`. Unlike there,
    zero pods are allowed, a `max` of 0 means none, and fractions are exact."""
    adaptive: Adaptive | None = None
    """Settings of the `adaptive` strategy."""
    workload: WorkloadReference | None = None
    """Under any strategy, buffer pods copy this workload's youngest pod as it was admitted, with
    its sidecars, defaults and overhead, unless placeholderPod.bufferPod states otherwise. If it has
    no pod, its template has changed or that pod was resized, they copy a dry run of the template,
    which is repeated every 5 minutes. Replicas that differ by up to a tenth replace no buffer pod,
    as long as the larger one fits in the room that is held.

    They copy requests, the node selector, node affinity, tolerations, the scheduler, host ports,
    spread constraints with DoNotSchedule, and required anti-affinity on the host. Host ports need a
    namespace whose Pod Security level allows them.

    They do not copy preferences among pods, volume claims, or anti-affinity on a key wider than the
    host, though the room is counted under the latter. Required pod affinity, DRA devices and
    constraints on two keys wider than the host are not modelled: Effective is then False, and no
    room is reported."""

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
