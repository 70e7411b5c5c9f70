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
    """The limits of one pod. A limit with no request is also the request. A GPU request gets its
    limit by itself, and so does any request where a quota or a LimitRange demands one."""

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
    """Node and pod affinity, as in a Pod. Preemption frees only one node, so it cannot lift
    required anti-affinity on any key but kubernetes.io/hostname. Such a term may select only the
    config's own pods, or the config is refused with BlocksOtherPods."""
    topology_spread_constraints: list[TopologySpreadConstraint] | None = Field(None, max_length=20)
    """How to spread the buffer pods, as in a Pod. A constraint with no labelSelector counts the
    config's buffer pods. Surplus pods are removed from the fullest zone or host first."""


class NodeAnchor(Model):
    resources: ResourceRequirements | None = None
    """Anchors request zero, or a LimitRange's minimum. Set this only for an admission policy that
    asks for more. An anchor that fills its node replaces the amounts that it measures."""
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
    """Requests for cpu, memory or ephemeral-storage."""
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
    """The images to pull. A tag that a node already has is not pulled again, so name versions or
    digests. At most 20 images are pulled in all, and only those that --allowed-images allows."""
    from_workload: bool = False
    """Whether to pull the images of bufferPods.workload's template too, init containers included,
    and follow its changes. If the workload is in the config's namespace, its pull Secrets are used
    too."""
    max_concurrent: int = Field(5, ge=1, le=50)
    """The most nodes that pull at the same time for this config. The kubelet finishes a pull whose
    pod was deleted, so that node keeps its place for up to 5 minutes."""
    resources: PullResources | None = None
    """The resources of each container of a pull pod, which otherwise requests zero or a
    LimitRange's minimum. Set this only for an admission policy that asks for more."""


class PlaceholderPod(Model):
    image: Image | None = None
    """An image that does nothing. The default is the operator's --placeholder-image. It runs on a
    read-only file system as user 65535. Where admission refuses that user, as OpenShift's
    restricted-v2 does, it runs as the non-root user that the namespace assigns."""
    resources: ResourceRequirements | None = None
    """The shape of one buffer pod, unless bufferPod states it. Anchors never use this. Left out,
    the `adaptive` strategy learns it."""
    priority_class_name: ObjectName | None = None
    """A class whose value is below 0 and below the cluster's default. The default is
    `buffer-priority-low` (-10) for buffer pods, and `buffer-priority-anchor` (-9) for anchors.
    Cluster Autoscaler ignores pods below -10.

    If a PriorityClass or a pod ranks below this class, new placeholders get the class of the same
    name with the suffix `-nonpreempting`, so that they evict no real pod. The install has
    `buffer-priority-low-nonpreempting`. A class that is made anew with another value replaces its
    placeholders."""
    node_selector: LabelMap | None = None
    """Labels that a node must have. Buffer pods drop this when bufferPod is present."""
    tolerations: Tolerations | None = None
    """Taints to tolerate. Buffer pods drop these when bufferPod is present."""
    labels: LabelMap = Field(default_factory=dict)
    """More labels for every placeholder. The operator's own keys are refused."""
    annotations: dict[MapKey, str] = Field(default_factory=dict, max_length=MAX_ITEMS)
    """More annotations for every placeholder. The operator's own keys are refused, and
    karpenter.sh/do-not-disrupt gets a warning."""
    image_pull_secrets: list[SecretReference] | None = Field(None, max_length=MAX_ITEMS)
    """Secrets for pulling the image, and those of prePull."""
    scheduler_name: ObjectName | None = None
    """The scheduler of the pods that the buffer is for, if not the default one."""
    runtime_class_name: ObjectName | None = None
    """A RuntimeClass for every placeholder."""
    buffer_pod: BufferPod | None = None
    """Settings for buffer pods alone. When this section is present, buffer pods drop the top-level
    nodeSelector and tolerations, even if it has none of its own. The status warns when that drops
    something."""
    node_anchor: NodeAnchor | None = None
    """Settings for anchors alone."""
    pre_pull: PrePull | None = None
    """Images to pull onto each node on which a placeholder runs. Changing them replaces no
    placeholder.

    On a node that does not list them all, the operator creates a pull pod with a container for each
    image. Each container mounts a volume at a subPathExpr that cannot be expanded, so the kubelet
    pulls the image and then stops with CreateContainerConfigError. The image's code never runs. The
    pod has the anchors' PriorityClass, is pinned to its node, causes no scale-up and counts towards
    no cap. It is not created if admission would change its owner or affinity, raise its priority to
    that of real pods, or let an image run.

    A pull pod is deleted early when its node has no placeholder left, when a waiting pod needs its
    room or a placeholder its quota, and when the config stops being active. It restarts Karpenter's
    consolidateAfter on its node, and one with requests restarts Cluster Autoscaler's unneeded time.
    On such nodes the pauses between pull pods double without end, so that the node can still be
    removed.

    A node counts as cold again when an image leaves its list or it comes under disk pressure, and
    the operator pulls again once it has no pressure. A kubelet lists only its 50 largest images.
    For others, the operator asks again after 2 minutes, and doubles that up to 30. Under the
    capacityBuffer backend, the nodes are those on which bufferop's model puts the virtual pods."""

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
