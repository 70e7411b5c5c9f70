"""`spec.placeholderPod`: what the placeholders look like."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from bufferop.api.fields import (
    MAX_ITEMS,
    Image,
    LabelMap,
    MapKey,
    Model,
    ObjectName,
    Quantity,
    QuantityMap,
)
from bufferop.api.scheduling import Affinity, Toleration, TopologySpreadConstraint
from bufferop.cluster import well_known
from bufferop.cluster.quantity import CPU, MEMORY, parse_quantity

MAX_PULLED_IMAGES = 20

Tolerations = Annotated[list[Toleration], Field(max_length=MAX_ITEMS)]


def can_overcommit(resource: str) -> bool:
    """Whether a request may be below its limit. For GPUs and huge pages the two must be equal."""
    return resource in (CPU, MEMORY, "ephemeral-storage")


def check_resource_names(names: Iterable[str]) -> None:
    if bad := [
        name
        for name in names
        if not (can_overcommit(name) or "/" in name or name.startswith("hugepages-"))
    ]:
        raise ValueError(
            f"{' or '.join(bad)} is not a resource; use cpu, memory, ephemeral-storage,"
            " hugepages-<size> or a name with a domain, such as nvidia.com/gpu"
        )


def refuse_reserved_keys(keys: Iterable[str]) -> None:
    for key in keys:
        if key.startswith(f"{well_known.GROUP}/") or key == well_known.SAFE_TO_EVICT_ANNOTATION:
            raise ValueError(f"{key} is set by the operator; remove it")


class ResourceRequirements(Model):
    requests: QuantityMap = Field(default_factory=dict)
    """What one pod reserves, such as cpu: 500m and memory: 1Gi."""
    limits: QuantityMap = Field(default_factory=dict)
    """Needed only under a quota on limits. A limit with no request is the request."""

    @field_validator("requests", "limits")
    @classmethod
    def _names_resources(cls, quantities: dict[str, str]) -> dict[str, str]:
        check_resource_names(quantities)
        for name, quantity in quantities.items():
            if "/" in name and parse_quantity(quantity).denominator != 1:
                raise ValueError(f"{name} is {quantity}, but comes only whole; round it")
        return quantities

    @model_validator(mode="after")
    def _requests_are_within_limits(self) -> Self:
        for name in sorted(self.requests.keys() & self.limits.keys()):
            request, limit = parse_quantity(self.requests[name]), parse_quantity(self.limits[name])
            if request > limit or (request < limit and not can_overcommit(name)):
                raise ValueError(
                    f"the request for {name} is {self.requests[name]} and its limit is"
                    f" {self.limits[name]}; make them equal or remove the limit"
                )
        return self


class BufferPod(Model):
    resources: ResourceRequirements | None = None
    """The shape of one buffer pod. Make it at least that of the pods it makes room for."""
    priority_class_name: ObjectName | None = None
    """Replaces the top-level class."""
    node_selector: LabelMap | None = None
    """Labels that a node must have. The top-level selector is not inherited."""
    tolerations: Tolerations | None = None
    """Taints to tolerate. The top-level tolerations are not inherited."""
    affinity: Affinity | None = None
    """Node and pod affinity, as in a Pod."""
    topology_spread_constraints: list[TopologySpreadConstraint] | None = Field(None, max_length=20)
    """How to spread the buffer pods, as in a Pod."""


class NodeAnchor(Model):
    resources: ResourceRequirements | None = None
    """Anchors request zero, or a LimitRange's minimum. Set this for a policy that asks for more."""
    priority_class_name: ObjectName | None = None
    """Replaces the top-level class."""
    node_selector: LabelMap | None = None
    """Replaces the top-level selector."""
    tolerations: Tolerations | None = None
    """Replaces the top-level tolerations."""


class SecretReference(Model):
    name: ObjectName
    """A Secret in the config's namespace."""


class PullResources(ResourceRequirements):
    requests: dict[MapKey, Quantity] = Field(default_factory=dict, max_length=3)
    """Of cpu, memory or ephemeral-storage."""
    limits: dict[MapKey, Quantity] = Field(default_factory=dict, max_length=3)
    """A limit with no request is the request."""

    @field_validator("requests", "limits")
    @classmethod
    def _holds_no_device(cls, quantities: dict[str, str]) -> dict[str, str]:
        for name in quantities:
            if not can_overcommit(name):
                raise ValueError(f"pulling an image needs no {name}; remove it")
        return quantities


class PrePull(Model):
    images: list[Image] = Field(default_factory=list, max_length=MAX_PULLED_IMAGES)
    """Images to pull. A tag that a node already has is not pulled again."""
    from_workload: bool = False
    """Also pull the images of bufferPods.workload's template, and follow its changes."""
    max_concurrent: int = Field(5, ge=1, le=50)
    """The most nodes that pull at once."""
    resources: PullResources | None = None
    """Of each container of a pull pod, which requests zero or a LimitRange's minimum. Set this only
    for an admission policy that asks for more."""


class PlaceholderPod(Model):
    image: Image | None = None
    """An image that does nothing. Left out, the operator's --placeholder-image."""
    resources: ResourceRequirements | None = None
    """The shape of one buffer pod, unless bufferPod states it. Anchors never use this. Left out,
    the adaptive strategy learns it."""
    priority_class_name: ObjectName | None = None
    """A class below 0 and below the cluster's default. Left out, buffer-priority-low for buffer
    pods and buffer-priority-anchor for anchors."""
    node_selector: LabelMap | None = None
    """Labels that a node must have. Buffer pods drop this when bufferPod is present."""
    tolerations: Tolerations | None = None
    """Taints to tolerate. Buffer pods drop these when bufferPod is present."""
    labels: LabelMap = Field(default_factory=dict)
    """More labels for every placeholder."""
    annotations: dict[MapKey, str] = Field(default_factory=dict, max_length=MAX_ITEMS)
    """More annotations for every placeholder."""
    image_pull_secrets: list[SecretReference] | None = Field(None, max_length=MAX_ITEMS)
    """Secrets for pulling the image, and those of prePull."""
    scheduler_name: ObjectName | None = None
    """The scheduler of the pods that the buffer is for, if not the default one."""
    runtime_class_name: ObjectName | None = None
    """A RuntimeClass for every placeholder."""
    buffer_pod: BufferPod | None = None
    """Settings for buffer pods alone."""
    node_anchor: NodeAnchor | None = None
    """Settings for anchors alone."""
    pre_pull: PrePull | None = None
    """Images to pull onto each node on which a placeholder runs. Their code is never run."""

    @field_validator("labels", "annotations")
    @classmethod
    def _leaves_our_keys_alone(cls, entries: dict[str, str]) -> dict[str, str]:
        refuse_reserved_keys(entries)
        return entries

    @property
    def buffer_resources(self) -> ResourceRequirements | None:
        """The shape of a buffer pod. Typed clients write `resources: {}` for none."""
        for resources in (self.buffer_pod and self.buffer_pod.resources, self.resources):
            if resources and (resources.requests or resources.limits):
                return resources
        return None

    @property
    def states_resources(self) -> bool:
        """Whether the shape comes from `bufferPod`, which alone outranks a workload's."""
        own = self.buffer_pod and self.buffer_pod.resources
        return own is not None and own is self.buffer_resources
