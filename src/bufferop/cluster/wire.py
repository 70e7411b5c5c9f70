"""The few fields of the API server's JSON that we read. The decoder skips the rest unparsed.

A `Raw` field is left as bytes. Replicas repeat those byte for byte, so they serve as cache keys,
and most are never parsed at all.
"""

from datetime import UTC, datetime
from typing import Any

from msgspec import Raw, Struct, field

from bufferop.cluster import well_known
from bufferop.cluster.node import Taint

_EMPTY = Raw(b"null")


class _Wire(Struct, rename="camel", gc=False, frozen=True):
    pass


class Owner(_Wire, frozen=True):
    api_version: str
    kind: str
    uid: str
    name: str = ""
    controller: bool = False


class Annotations(_Wire, frozen=True):
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")
    safe_to_evict: str = field(default="", name=well_known.SAFE_TO_EVICT_ANNOTATION)
    do_not_disrupt: str = field(default="false", name=well_known.DO_NOT_DISRUPT_ANNOTATION)
    do_not_evict: str = field(default="false", name=well_known.DO_NOT_EVICT_ANNOTATION)
    template_hash: str = field(default="", name=well_known.TEMPLATE_HASH_ANNOTATION)
    reservation: str = field(default="", name=well_known.RESERVATION_ANNOTATION)


class Metadata(_Wire, frozen=True):
    uid: str
    name: str
    resource_version: str = ""
    namespace: str = ""
    generation: int = 0
    creation_timestamp: datetime = datetime.fromtimestamp(0, UTC)
    deletion_timestamp: str | None = None
    labels: Raw = _EMPTY
    annotations: Annotations = Annotations()
    owner_references: tuple[Owner, ...] = ()


class Condition(_Wire, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class Port(_Wire, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class Present(_Wire, frozen=True):
    """An object of which it matters only that it is there."""


class Volume(_Wire, frozen=True):
    persistent_volume_claim: Present | None = None
    ephemeral: Present | None = None


class Container(_Wire, frozen=True):
    name: str
    image: str = ""
    ports: tuple[Port, ...] = ()
    resources: Raw = _EMPTY
    restart_policy: str = ""


class Gate(_Wire, frozen=True):
    name: str


class PodSpec(_Wire, frozen=True):
    node_name: str = ""
    priority: int = 0
    preemption_policy: str = ""
    scheduling_gates: tuple[Gate, ...] = ()
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Raw = _EMPTY
    overhead: Raw = _EMPTY
    node_selector: Raw = _EMPTY
    affinity: Raw = _EMPTY
    tolerations: Raw = _EMPTY
    topology_spread_constraints: Raw = _EMPTY
    scheduler_name: str = ""
    runtime_class_name: str = ""
    priority_class_name: str = ""
    host_network: bool = False
    resource_claims: tuple[Present, ...] = ()
    volumes: tuple[Volume, ...] = ()
    image_pull_secrets: Raw = _EMPTY


class ContainerStatus(_Wire, frozen=True):
    name: str
    resources: Raw = _EMPTY
    state: Raw = _EMPTY


class RequestMapping(_Wire, frozen=True):
    resource_name: str


class ExtendedResourceClaim(_Wire, frozen=True):
    request_mappings: tuple[RequestMapping, ...] = ()


class PodStatus(_Wire, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    nominated_node_name: str = ""
    resize: str = ""
    extended_resource_claim_status: ExtendedResourceClaim = ExtendedResourceClaim()
    conditions: Raw = _EMPTY
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(_Wire, frozen=True):
    metadata: Metadata
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)


class NodeSpec(_Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(_Wire, frozen=True):
    allocatable: Raw = _EMPTY
    images: Raw = _EMPTY
    conditions: tuple[Condition, ...] = ()


class Node(_Wire, frozen=True):
    metadata: Metadata
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


class PriorityClass(_Wire, frozen=True):
    metadata: Metadata
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class DeviceClassSpec(_Wire, frozen=True):
    extended_resource_name: str = ""


class DeviceClass(_Wire, frozen=True):
    metadata: Metadata
    spec: DeviceClassSpec = DeviceClassSpec()


class CustomObject(_Wire, frozen=True):
    metadata: Metadata
    spec: Raw = _EMPTY
    status: Raw = _EMPTY


class TemplateMetadata(_Wire, frozen=True):
    labels: Raw = _EMPTY


class PodTemplate(_Wire, frozen=True):
    metadata: TemplateMetadata = field(default_factory=TemplateMetadata)
    spec: PodSpec = field(default_factory=PodSpec)


class WorkloadSpec(_Wire, frozen=True):
    template: PodTemplate
    replicas: int = 1
    volume_claim_templates: tuple[Present, ...] = ()


class WorkloadStatus(_Wire, frozen=True):
    replicas: int = 0
    conditions: tuple[Condition, ...] = ()


class Workload(_Wire, frozen=True):
    metadata: Metadata
    spec: WorkloadSpec
    status: WorkloadStatus = WorkloadStatus()


class QuotaScope(_Wire, frozen=True):
    scope_name: str
    operator: str
    values: tuple[str, ...] = ()


class QuotaScopes(_Wire, frozen=True):
    match_expressions: tuple[QuotaScope, ...] = ()


class QuotaSpec(_Wire, frozen=True):
    hard: dict[str, str] = field(default_factory=dict)
    scopes: tuple[str, ...] = ()
    scope_selector: QuotaScopes = QuotaScopes()


class QuotaStatus(_Wire, frozen=True):
    used: dict[str, str] = field(default_factory=dict)


class Quota(_Wire, frozen=True):
    metadata: Metadata
    status: QuotaStatus = field(default_factory=QuotaStatus)
    spec: QuotaSpec = field(default_factory=QuotaSpec)


class DisruptionBudgetSpec(_Wire, frozen=True):
    selector: dict[str, Any] | None = None


class DisruptionBudgetStatus(_Wire, frozen=True):
    disruptions_allowed: int = 0


class DisruptionBudget(_Wire, frozen=True):
    metadata: Metadata
    spec: DisruptionBudgetSpec = field(default_factory=DisruptionBudgetSpec)
    status: DisruptionBudgetStatus = field(default_factory=DisruptionBudgetStatus)
