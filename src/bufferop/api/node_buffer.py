"""`spec.nodeBuffer`: which anchors there are."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from bufferop.api.fields import (
    MAX_ITEMS,
    LabelKey,
    LabelMap,
    LabelSafeName,
    Model,
    cel_rule,
    keyed_by,
    refuse_duplicates,
)
from bufferop.api.per import Per
from bufferop.api.placeholder import Tolerations, refuse_reserved_keys

MAX_SPARE_NODES = 1000

CONTROLLER_LABELS = ("pod-template-hash", "statefulset.kubernetes.io/pod-name", "job-name")
"""Label keys that mark the pods of Deployments, StatefulSets and Jobs."""


class Count(Model):
    model_config = cel_rule(
        "self.type != 'percentage' || self.value <= 100", "a percentage must be at most 100"
    )

    type: Literal["absolute", "percentage"]
    """With `absolute`, `value` is a number of nodes. With `percentage`, it is a percentage of the
    busy nodes in scope, rounded up."""
    value: int = Field(ge=0, le=MAX_SPARE_NODES)
    """0 to 1000 nodes, or 0 to 100 percent."""

    @model_validator(mode="after")
    def _is_a_percentage(self) -> Self:
        if self.type == "percentage" and self.value > 100:
            raise ValueError(f"value is {self.value}, but a percentage must be at most 100")
        return self


class NodePool(Model):
    name: LabelSafeName
    """The name of the pool in labels, status and metrics."""
    node_selector: LabelMap
    """The labels of the pool's nodes. They are added to the anchor's own selector."""
    count: Count
    """How many of the pool's nodes to keep empty and ready."""
    tolerations: Tolerations = Field(default_factory=list)
    """Tolerations for the pool's taints. They are added to the anchor's own."""
    per: Per | None = None
    """Keep `count` nodes in each zone or other domain of the pool. It is not inherited from
    nodeBuffer.per."""
    fill: bool | None = None
    """Replaces nodeBuffer.fill for this pool."""


class NodeBuffer(Model):
    strategy: Literal["both", "resource-only", "node-only"] = "both"
    """`resource-only` turns anchors off. `node-only` turns the computed strategies of buffer pods
    off, though it keeps bufferPods.number, and with neither `count` nor nodePools it holds every
    node."""
    count: Count | None = None
    """How many spare nodes to keep empty and ready, in addition to those of nodePools. Each has a
    spare anchor, whose anti-affinity keeps it away from workload pods, buffer pods and other spare
    anchors.

    Under Karpenter, when a small pod takes a large spare, a hold anchor requests the rest of that
    node so that consolidation does not evict real pods. The hold ends when the node is 90% full or
    has no real pod, or when the load is back to what it was. No more nodes are held than the group
    has spares. There is no hold if the NodePool has `consolidationPolicy: WhenEmpty`,
    `consolidateAfter: Never`, or a permanent budget of 0 for Underutilized. If a ResourceQuota
    would count the hold, it requests nothing, and Karpenter may move other pods onto the node."""
    max: int = Field(50, ge=0, le=MAX_SPARE_NODES)
    """The most spare nodes that a percentage may ask for, in each group."""
    per: Per | None = None
    """Keep `count` nodes in each zone or other domain. A pool has a `per` of its own."""
    fill: bool | None = None
    """Whether each spare anchor requests its whole node, less its DaemonSets and 32Mi of memory, so
    that any pod with requests must preempt it. Such anchors count against quotas and
    --max-requests.

    By default an anchor fills its node wherever an anchor with no requests would fail: under
    Karpenter, in a pool with only spare nodes on Kubernetes 1.32 to 1.35, and once a pod has landed
    beside it. It goes on doing so until its selector is edited. It does not start by itself while a
    quota, a LimitRange or --max-requests has too little room. Under Karpenter it does not start if
    the node's size is set otherwise: by a request of a core, 2Gi or a device, by a selector on the
    instance, or by a NodePool with one size.

    The request is for the commonest size of busy node, where Karpenter's nodes count by their
    cores, and it is remembered while the pool has no nodes. It shrinks as soon as a DaemonSet
    grows. It grows once nodes have had over 1% more room for 30 s. It falls to a smaller size once
    every busy node has been smaller for a day, or when no node of its size is left and an anchor
    has been Pending for 10 minutes. A changed request replaces the anchors."""
    hold: bool | None = None
    """Whether to put a hold anchor on every usable node in scope, so that the autoscaler removes
    none. By default only the strategy `node-only` does that, and only with neither `count` nor
    nodePools. Hold anchors follow the nodes with no cooldown, use the anchor's own selector and
    tolerations, and cause no new node. A node that two configs would hold gets one anchor.

    Under Karpenter, a held node that has drifted is replaced by one of the same type. If the
    NodePool no longer allows that type, turn `hold` off until the node is replaced. When a held
    node reaches expireAfter, Karpenter removes it, and an anchor asks for one of the same NodePool,
    zone and type for up to a day. The node is missing while that boots."""
    node_pools: list[NodePool] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        json_schema_extra=keyed_by("name"),
    )
    """Spare nodes for single pools."""
    workload_labels: list[LabelKey] = Field(default_factory=list, max_length=MAX_ITEMS)
    """Label keys that mark a workload pod, such as `spark-role`, besides `pod-template-hash`,
    statefulset.kubernetes.io/pod-name and `job-name`. Spare anchors keep away from such pods. Name
    no key that a DaemonSet's pods carry, or no anchor will fit anywhere."""

    @field_validator("node_pools")
    @classmethod
    def _names_differ(cls, pools: list[NodePool]) -> list[NodePool]:
        refuse_duplicates("pools", [pool.name for pool in pools])
        return pools

    @field_validator("workload_labels")
    @classmethod
    def _leaves_our_keys_alone(cls, keys: list[str]) -> list[str]:
        refuse_reserved_keys(keys)
        return keys

    @property
    def holds(self) -> bool:
        if self.hold is not None:
            return self.hold
        return self.strategy == "node-only" and self.count is None and not self.node_pools
