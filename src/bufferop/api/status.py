"""A BufferConfig's `status`. It is also the operator's only memory across restarts."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field

from bufferop.api.fields import MAX_ITEMS, LabelMap, LabelValue, Model, QuantityMap, keyed_by
from bufferop.api.per import MAX_DOMAINS

BUDGET_DAYS = 30
MAX_AMOUNT = 1e40
MAX_PEAKS = 11
MAX_GROUPS = 200
MAX_SHAPES = 16
"""In one domain."""
LEAST_SHAPES = 3
"""What each domain is sure to have room for."""
MAX_SHAPES_IN_ALL = LEAST_SHAPES * MAX_DOMAINS
MAX_SHAPE_NUMBER = 10**9

_Amount = Annotated[float, Field(ge=0, le=MAX_AMOUNT, allow_inf_nan=False)]
_Percent = Annotated[float, Field(ge=0, le=100)]


class _StatusModel(Model):
    # What another release or implementation stored must not cost us the fields that we know.
    model_config = ConfigDict(extra="ignore", strict=False, validate_by_name=True)


class Condition(_StatusModel):
    type: str
    """Valid, Ready, Effective, CoolingDown, Limited, ImagesPulled or Degraded, and Stalled while
    Valid is False."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str = Field(default_factory=str)
    """Why, in one word that scripts can rely on."""
    message: str = Field(default_factory=str)
    """Why, and what to do, for people."""
    last_transition_time: AwareDatetime | None = None
    """When `status` last changed."""
    observed_generation: int | None = None
    """The generation of the spec that this describes."""


class Peak(_StatusModel):
    size: int = Field(ge=0)
    """A size above the one wanted now."""
    until: AwareDatetime
    """When it stopped being wanted."""


class GroupStatus(_StatusModel):
    type: Literal["buffer-pod", "node-anchor"]
    """The kind of placeholder."""
    anchor: Literal["spare", "hold"] | None = None
    """The kind of anchor."""
    pool: str | None = None
    """The entry of nodePools that the anchors are for."""
    domain: str | None = None
    """Under `per`, the zone or other domain that the group is in. For hold anchors, the taken node
    that they hold, or the kind of expired node that they replace."""
    shape: int | None = None
    """The number of a shape that adaptive has learned, as in adaptive.shapes. Shape 1 has none."""
    capacity_buffer: str | None = None
    """The CapacityBuffer that holds its room, if one does. The counts are then of virtual pods."""
    wanted: int = Field(ge=0)
    """The size that the rules ask for now."""
    target: int = Field(ge=0)
    """The size that the cooldowns allow. Places above `wanted` are not refilled."""
    current: int
    """Pods that exist and are not terminating, Pending ones included."""
    ready: int
    """Pods that run on a usable node."""
    outdated: int | None = None
    """Pods of an earlier template, still to be replaced."""
    last_rise_time: AwareDatetime | None = None
    """When `target` last rose."""
    last_fall_time: AwareDatetime | None = None
    """When `target` last fell."""
    peaks: list[Peak] | None = Field(None, max_length=MAX_PEAKS)
    """Sizes wanted within the last scaleDownCooldown, below which `target` does not fall yet."""
    windows: list[str] | None = Field(None, max_length=MAX_ITEMS)
    """The open schedule windows that set a size for this group."""
    used: int | None = None
    """How many of an open window's placeholders real pods have used up, if it does not refill."""
    would_hold: int | None = None
    """Under observeOnly, the target that it would have if the config were live."""
    explanation: str
    """The arithmetic behind `wanted`."""

    @property
    def desired(self) -> int:
        """The target, less the places above `wanted` that are empty: those are not filled."""
        return min(self.target, max(self.wanted, self.current))


class Fill(_StatusModel):
    requests: QuantityMap
    """What a spare anchor requests to fill its node."""
    largest_node: QuantityMap
    """The allocatable of the size of node that is filled. Larger ones count as this large."""
    provisional: bool | None = None
    """True until a busy node has been seen, which then sets largestNode."""
    roomier_since: AwareDatetime | None = None
    """Since when nodes have had more room than `requests`. Their DaemonSet pods may yet come."""
    smaller_since: AwareDatetime | None = None
    """Since when every busy node has been smaller than largestNode."""
    caused_nodes: list[str] | None = Field(None, max_length=MAX_ITEMS)
    """Larger nodes that came for a spare anchor. They are no reason to request more."""


class TakenNode(_StatusModel):
    name: str
    """A node that was spare until real pods took a part of it."""
    requests: QuantityMap
    """The rest of it, which a hold anchor requests."""
    load_before: QuantityMap
    """What real pods requested on the other nodes then. The hold ends when the load is as low."""


class ExpiringNodes(_StatusModel):
    labels: LabelMap
    """Their NodePool, zone, instance type and capacity type."""
    nodes: int = Field(ge=0)
    """How many such nodes were held."""
    missing: int = Field(ge=0)
    """How many of those have no successor yet."""
    missing_since: AwareDatetime | None = None
    """When the first went. They are given up a day later."""


class NodeSet(_StatusModel):
    type: Literal["buffer-pod", "node-anchor"]
    """As in `groups`."""
    pool: str | None = None
    """As in `groups`."""
    domain: LabelValue | None = None
    """As in `groups`."""
    selector_hash: str
    """A hash of the fields that choose the nodes. An entry is dropped when those are edited."""
    empty_since: AwareDatetime | None = None
    """When the domain lost its last node. It is forgotten a day later."""
    fill: Fill | None = None
    """What has been measured for `fill`."""
    spare_nodes: list[str] | None = Field(None, max_length=MAX_ITEMS)
    """The spare nodes that Karpenter would repack if a real pod took them."""
    taken_nodes: list[TakenNode] | None = Field(None, max_length=MAX_ITEMS)
    """The nodes that are held so that Karpenter does not repack them, with the oldest first."""
    expiring: list[ExpiringNodes] | None = Field(None, max_length=MAX_ITEMS)
    """For hold anchors, the kinds of node of which one is about to expire, or has expired."""


class UsedRoom(_StatusModel):
    window: str
    """An open window that does not refill."""
    since: AwareDatetime
    """Pods that were created from this time on have used its room."""
    type: Literal["buffer-pod", "node-anchor"]
    """As in `groups`."""
    pool: str | None = None
    """As in `groups`."""
    domain: str | None = None
    """As in `groups`."""
    requests: QuantityMap
    """What all those pods request together."""
    nodes: int | None = Field(None, ge=0)
    """The spare nodes that they took."""
    counted_until: AwareDatetime
    """When the youngest of them was created. A new leader goes on from there."""


class NodeStatistics(_StatusModel):
    total: int
    """Nodes in scope, whatever their health."""
    busy: int
    """Those with a workload pod."""
    spare: int
    """Usable ones with no workload pod and no buffer pod, kept by this config's anchors."""


class ResourceStatistics(_StatusModel):
    total: str
    """What the usable nodes in scope can allocate."""
    available: str
    """That, less the requests of every pod on them but placeholders."""
    reserved: str
    """What this config's running placeholders request."""


class Cost(_StatusModel):
    per_month: float
    """The price of the room that is held, for a month of 730 hours. It covers the running buffer
    pods' requests and the spare nodes' allocatable."""
    nodes_per_month: float | None = None
    """An estimate of what the buffer adds to the bill in 730 hours: the allocatable of the nodes
    that exist only for its placeholders. It is another view of the cost in perMonth, so do not add
    the two.

    A node counts if it has no workload pod. It also counts if, without placeholders, it is at most
    half requested and its pods all have controllers and fit on fuller nodes. Karpenter's nodes have
    no such threshold. Configs share a node by what their placeholders take of it. The estimate is
    too high where a pool's minimum or a disruption budget would keep the node anyway, or where a
    CapacityBuffer shares a node with another config. It can be too low in a large cluster, where it
    looks for room only on the config's own nodes and 200 others."""
    currency: str | None = None
    """As in spec.pricing."""


class Statistics(_StatusModel):
    nodes: NodeStatistics | None = None
    """Nodes."""
    cpu: ResourceStatistics | None = None
    """CPU, as quantities."""
    memory: ResourceStatistics | None = None
    """Memory, as quantities."""
    room_for_pods: int | None = None
    """How many more pods could start at once now, with the placeholders' room counted as free. With
    bufferPods.workload it counts that workload's pods under all their constraints, is the least
    that the scheduler's choices can give, and is absent if a constraint is not modelled. Otherwise
    it counts pods of the buffer pods' shape and scope. It is counted once in each
    reconcileInterval, and within 5 s of a burst that takes a placeholder or 2% of the room."""
    cost: Cost | None = None
    """What the buffer costs as it stands, if spec.pricing is set."""


class Projection(_StatusModel):
    since: AwareDatetime
    """When these figures began. They begin anew after any edit but one of observeOnly, `suspend` or
    monthlyBudget. Once they span a month, older days count less and less."""
    starts: int = Field(default_factory=int, ge=0, le=2**53)
    """How many starts of workload pods they cover."""
    instant_percent: _Percent | None = None
    """An estimate of the share of those that would have been instant."""
    actual_instant_percent: _Percent | None = None
    """The share that was."""
    nodes_per_month: _Amount | None = None
    """An estimate of what the buffer would have added to the bill, as a mean for 730 hours. It
    takes new nodes to be like the commonest in scope, and to go after 10 minutes unneeded. It
    leaves out quotas, the operator's caps and a pool's maximum. It is absent while spare nodes are
    wanted in a pool that has had no node to go by."""
    spec_hash: str | None = None
    """A hash of the spec that the figures are for."""


class Spending(_StatusModel):
    time: AwareDatetime
    """When `days` was last brought up to date."""
    days: list[_Amount] = Field(default_factory=list, max_length=BUDGET_DAYS + 1)
    """What was spent on that day in UTC, and then on each day before it."""
    per_month: _Amount = Field(default_factory=float)
    """The rate of spending since then, for 730 hours."""


class BudgetStatus(_StatusModel):
    monthly_budget: _Amount | None = None
    """As in spec.pricing. It still applies while the spec is invalid."""
    spent: _Amount = Field(default_factory=float)
    """An estimate of what the buffer has added to the bill today and in the 30 days before. Under
    observeOnly it includes what the buffer would have added."""
    exhausted: bool | None = None
    """True while too little is left for any placeholder."""
    markup: float | None = Field(None, ge=1, le=2**40)
    """While an adaptive buffer saves: how many times as many starts a buffer pod must save to be
    held as the goal alone would ask."""
    unlimited: Projection | None = None
    """What the config would do with no budget. For an adaptive buffer, that is what its goal would
    cost."""
    spending: Spending
    """The record behind `spent`."""
    observed_spending: Spending | None = None
    """Under observeOnly, what would have been spent. It is dropped when the config goes live."""


class DomainHistory(_StatusModel):
    domain: str
    """As in `groups`."""
    history: str
    """What it has learned there. Only the operator reads this."""


class LearnedRequirement(_StatusModel):
    key: str
    """A node label."""
    operator: str
    """As in a Pod's node affinity."""
    values: list[str] | None = Field(None, max_length=1000)
    """As in a Pod's node affinity."""


class LearnedToleration(_StatusModel):
    key: str = Field(min_length=1)
    """The taint's key."""
    operator: str
    """Equal or Exists."""
    value: str | None = None
    """The taint's value."""
    effect: str
    """The taint's effect."""


class LearnedShape(_StatusModel):
    domain: str | None = None
    """As in `groups`."""
    shape: int | None = Field(None, ge=2, le=MAX_SHAPE_NUMBER)
    """Its number, as in `groups` and in its pods' label. That never changes. Shape 1 has none."""
    requests: QuantityMap
    """What one buffer pod requests, before a RuntimeClass adds its overhead."""
    node_selector: dict[str, str] | None = None
    """That of the pods that it stands for. The config's own selector applies as well."""
    node_affinity: list[LearnedRequirement] | None = Field(None, max_length=MAX_ITEMS)
    """The term of those pods' required node affinity that their nodes met."""
    tolerations: list[LearnedToleration] | None = Field(None, max_length=MAX_ITEMS)
    """For the taints of the nodes that those pods ran on, and for no others."""
    runtime_class_name: str | None = None
    """That of those pods."""

    @property
    def has_placement(self) -> bool:
        return any(
            (self.node_selector, self.node_affinity, self.tolerations, self.runtime_class_name)
        )


class AdaptiveStatus(_StatusModel):
    learning: bool | None = None
    """True until it has seen a day, and enough starts to judge its goal by."""
    achieved_percent: float | None = None
    """The share of pods that started at once. A start counts half as much after each week."""
    starts: int | None = None
    """How many starts it has seen."""
    node_ready_seconds: int | None = None
    """How long a new node takes to come, once it has seen one. Each shape goes by the nodes of its
    own pool, and this is the slowest."""
    shapes: list[LearnedShape] | None = Field(None, max_length=MAX_SHAPES_IN_ALL)
    """The shapes that it has learned, if the spec gives none. Each has a group. The first of a
    domain is that of the most pods, and is the one that bufferPods.number is for."""
    learn_placement: bool | None = None
    """What bufferPods.adaptive.learnPlacement is taken to be while the spec leaves it out."""
    better_shape: QuantityMap | None = None
    """The shape that it would learn, if that is far from the one that the spec gives."""
    history: str = Field(default_factory=str)
    """What it has learned. Only the operator reads this."""
    domains: list[DomainHistory] | None = Field(None, max_length=MAX_DOMAINS)
    """Under `per`, these stand in for `history`."""

    @property
    def histories(self) -> dict[str | None, str]:
        """By domain."""
        return {each.domain: each.history for each in self.domains or ()} or {None: self.history}

    def with_histories(self, histories: Mapping[str | None, str]) -> Self:
        domains = [
            DomainHistory(domain=domain, history=text)
            for domain, text in histories.items()
            if domain is not None
        ]
        fields = {"history": histories.get(None, ""), "domains": domains or None}
        return self.model_copy(update=fields)


class PrePullStatus(_StatusModel):
    images: list[str] = Field(default_factory=list, max_length=MAX_ITEMS)
    """The images that are pulled."""
    nodes: int = Field(ge=0)
    """Nodes on which a placeholder runs."""
    warm_nodes: int = Field(ge=0)
    """Those that had every image when they were last asked."""
    failed_nodes: int = Field(ge=0)
    """Those on which the last attempt failed."""
    failure: str | None = None
    """Why it failed on one of them."""


class Summary(_StatusModel):
    buffer_pods: str
    """Ready and target buffer pods, as in 2/3."""
    anchors: str
    """Ready and target anchors, as in 2/3."""


class Status(_StatusModel):
    observed_generation: int | None = None
    """The generation of the spec that this describes."""
    replicas: int | None = None
    """Buffer pods that exist and are not terminating."""
    selector: str | None = None
    """A label selector for the buffer pods."""
    last_scale_time: AwareDatetime | None = None
    """When any group's target last changed."""
    last_scale_direction: str | None = None
    """up or down."""
    summary: Summary | None = None
    """The columns of kubectl get."""
    conditions: list[Condition] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        json_schema_extra=keyed_by("type"),
    )
    """How the buffer is doing, and why."""
    groups: list[GroupStatus] = Field(default_factory=list, max_length=MAX_GROUPS)
    """Placeholders that are sized together: the buffer pods, and the anchors of each pool."""
    node_sets: list[NodeSet] | None = Field(None, max_length=MAX_GROUPS)
    """What is remembered of each group's nodes, for `per`, `fill` and Karpenter."""
    used_room: list[UsedRoom] | None = Field(None, max_length=MAX_GROUPS)
    """What pods have used up of each group, in the windows that do not refill."""
    statistics: Statistics | None = None
    """The nodes that this config's placeholders may run on."""
    adaptive: AdaptiveStatus | None = None
    """How the `adaptive` strategy is doing."""
    observed: Projection | None = None
    """Under observeOnly, what the config would have done if it were live."""
    budget: BudgetStatus | None = None
    """What has been spent of pricing.monthlyBudget."""
    pre_pull: PrePullStatus | None = None
    """How far the images of placeholderPod.prePull have got."""

    @property
    def markup(self) -> float:
        return (self.budget and self.budget.markup) or 1

    @property
    def is_budget_spent(self) -> bool:
        return bool(self.budget and self.budget.exhausted)

    def condition(self, name: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == name), None)
