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
    """absolute is a number of nodes; percentage is of the busy nodes, rounded up."""
    value: int = Field(ge=0, le=MAX_SPARE_NODES)
    """0 to 1000 nodes, or 0 to 100 percent."""

    @model_validator(mode="after")
    def _is_a_percentage(self) -> Self:
        if self.type == "percentage" and self.value > 100:
            raise ValueError(f"value is {self.value}, but a percentage must be at most 100")
        return self


class NodePool(Model):
    name: LabelSafeName
    """Names the pool in labels, status and metrics."""
    node_selector: LabelMap
    """The labels of the pool's nodes. They go on top of the anchor's own selector."""
    count: Count
    """How many of the pool's nodes to keep empty and ready."""
    tolerations: Tolerations = Field(default_factory=list)
    """For the pool's taints. They are added to the anchor's own."""
    per: Per | None = None
    """Keep count nodes in each zone or other domain of the pool."""
    fill: bool | None = None
    """Replaces nodeBuffer.fill for this pool."""


class NodeBuffer(Model):
    strategy: Literal["both", "resource-only", "node-only"] = "both"
    """resource-only turns anchors off. node-only turns computed buffer pod strategies off, and
    with neither count nor nodePools it holds every node."""
    count: Count | None = None
    """How many nodes to keep empty and ready, on top of those of the pools."""
    max: int = Field(50, ge=0, le=MAX_SPARE_NODES)
    """The most spare nodes that a percentage may ask for, in each group."""
    per: Per | None = None
    """Keep count nodes in each zone or other domain. A pool has a per of its own."""
    fill: bool | None = None
    """Whether each spare anchor requests its whole node less DaemonSets, so that any pod with
    requests must preempt it. If unset, it does wherever an anchor with no requests would fail."""
    hold: bool | None = None
    """Put an anchor on every usable node, so that the autoscaler removes none."""
    node_pools: list[NodePool] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        json_schema_extra=keyed_by("name"),
    )
    """Spare nodes for single pools."""
    workload_labels: list[LabelKey] = Field(default_factory=list, max_length=MAX_ITEMS)
    """Label keys that mark a workload pod, besides those of Deployments, StatefulSets and Jobs.
    Spare anchors keep away from such pods. Name no key that a DaemonSet's pods carry."""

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
