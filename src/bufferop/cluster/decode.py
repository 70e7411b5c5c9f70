"""From the wire's objects to records.

Equal labels, requests and scopes are parsed once and shared between records. Every cache is
bounded or ends with its records, so churn cannot grow memory.
"""

from datetime import datetime
from functools import lru_cache

from msgspec import json, structs

from bufferop.cluster import karpenter, pulls, well_known, wire
from bufferop.cluster.decode_requests import (
    decode_conditions,
    injected_requests,
    is_resize,
    pod_limits,
    pod_requests,
    resources_of,
)
from bufferop.cluster.devices import DeviceClass
from bufferop.cluster.node import (
    DEPARTURE_TAINTS,
    HEALTH_TAINTS,
    PRESSURE_TAINTS,
    STARTUP_TAINT_PREFIXES,
    UNAVAILABLE_TAINTS,
    Node,
    is_serverless,
)
from bufferop.cluster.placement import placement_of
from bufferop.cluster.pod import BUILT_IN_OWNERS, FullPod, Pod, Role
from bufferop.cluster.quantity import PODS, Resources
from bufferop.cluster.quota import Quota, Refused, left_of
from bufferop.cluster.selectors import Labels, Requirement, label_selector
from bufferop.cluster.sharing import shared
from bufferop.cluster.workload import DisruptionBudget, PriorityClass, Workload

_FINISHED = ("Succeeded", "Failed")
_DEFERRED = "Deferred"
_NO_LIMITS: Resources = {}
_STARTING = ("ContainerCreating", "PodInitializing")
# Cluster Autoscaler evicts other pods only when they are marked safe to evict.
_KINDS_THAT_RECREATE_PODS = ("ReplicaSet", "ReplicationController", "StatefulSet", "Job")

_decode_labels = json.Decoder(dict[str, str] | None).decode


def node(raw: wire.Node) -> Node:
    taints = [taint for taint in raw.spec.taints if taint.effect != "PreferNoSchedule"]
    ready = any(each.type == "Ready" and each.status == "True" for each in raw.status.conditions)
    labels = _labels(bytes(raw.metadata.labels))
    serverless = is_serverless(labels, raw.spec.taints)
    schedulable = ready and not raw.spec.unschedulable
    startup = tuple(taint for taint in taints if taint.key.startswith(STARTUP_TAINT_PREFIXES))
    taints = [taint for taint in taints if taint not in startup]
    departing = (
        raw.spec.unschedulable
        or raw.metadata.deletion_timestamp is not None
        or any(taint.key in DEPARTURE_TAINTS for taint in taints)
    )
    starting = not departing and (bool(startup) or karpenter.is_uninitialized(labels))
    available = (
        ready
        and not (departing or starting or serverless)
        and not any(taint.key in UNAVAILABLE_TAINTS for taint in taints)
    )
    pressure = tuple(taint for taint in taints if available and taint.key in PRESSURE_TAINTS)
    return Node(
        uid=raw.metadata.uid,
        name=_interned(raw.metadata.name),
        labels=labels,
        allocatable={} if serverless else resources_of(bytes(raw.status.allocatable)),
        taints=tuple(taint for taint in taints if taint.key not in HEALTH_TAINTS),
        usable=available and not pressure,
        schedulable=schedulable,
        pressure=pressure,
        serverless=serverless,
        starting=starting,
        startup_taints=startup,
        created=raw.metadata.creation_timestamp,
    )


def priority_class(raw: wire.PriorityClass) -> PriorityClass:
    name, created = raw.metadata.name, raw.metadata.creation_timestamp
    preempts = raw.preemption_policy != "Never"
    return PriorityClass(name, raw.value, raw.global_default, created, preempts)


def workload(kind: str, raw: wire.Workload) -> Workload:
    spec = raw.spec.template.spec
    if raw.spec.volume_claim_templates:
        spec = structs.replace(spec, volumes=(wire.Volume(wire.Present()),))
    template = template_pod(raw.metadata, structs.replace(raw.spec.template, spec=spec))
    images = tuple(_interned(each.image) for each in spec.init_containers + spec.containers)
    # In a rollout all replicas may exist, and one more be refused.
    missing = max(1, raw.spec.replicas - raw.status.replicas)
    failures = (each for each in raw.status.conditions if each.type == "ReplicaFailure")
    refusals = (Refused.of(each.message, missing) for each in failures)
    return Workload(
        kind,
        template.namespace,
        template.name,
        raw.spec.replicas,
        template,
        images,
        spec.priority_class_name,
        generation=raw.metadata.generation,
        refused=next(filter(None, refusals), None),
        pull_secrets=pulls.secret_names(spec),
    )


def template_pod(owner: wire.Metadata, template: wire.PodTemplate) -> Pod:
    spec, labels = template.spec, _labels(bytes(template.metadata.labels))
    requests, placement = pod_requests(spec, wire.PodStatus()), placement_of(spec)
    namespace = _interned(owner.namespace)
    return Pod(
        "", namespace, owner.name, Role.WORKLOAD, spec.node_name, requests, labels, 0, placement
    )


def owning_config(metadata: wire.Metadata) -> str:
    """The UID of the BufferConfig that controls the object, if one does."""
    owner = _controller(metadata)
    return owner.uid if owner and _is_config(owner) else ""


def has_lost_its_config(metadata: wire.Metadata) -> bool:
    return (
        _controller(metadata) is None
        and _labels(bytes(metadata.labels)).get(well_known.PLACEHOLDER_LABEL) == "true"
    )


def device_class(raw: wire.DeviceClass) -> DeviceClass | None:
    """None for one that backs no extended resource."""
    resource = raw.spec.extended_resource_name
    return DeviceClass(raw.metadata.name, resource) if resource else None


def quota(raw: wire.Quota) -> Quota:
    scopes = [Requirement(name, "Exists") for name in raw.spec.scopes] + [
        Requirement(each.scope_name, each.operator, each.values)
        for each in raw.spec.scope_selector.match_expressions
    ]
    left = left_of(raw.spec.hard, raw.status.used)
    return Quota(raw.metadata.namespace, raw.metadata.name, left, tuple(scopes))


def disruption_budget(raw: wire.DisruptionBudget) -> DisruptionBudget | None:
    """None for one with no selector, which covers no pod."""
    if raw.spec.selector is None:
        return None
    selector, allows = label_selector(raw.spec.selector), raw.status.disruptions_allowed > 0
    return DisruptionBudget(raw.metadata.namespace, raw.metadata.name, selector, allows)


def pod(raw: wire.Pod) -> Pod | None:
    """Return the smallest record that serves, or None for a pod that does not matter now."""
    owner, status = _controller(raw.metadata), raw.status
    if _is_config(owner):
        return full_pod(raw)
    # A gated pod asks for no room yet, and its time at the gate is no wait for a node.
    if status.phase in _FINISHED or raw.spec.scheduling_gates:
        return None
    waits = is_resize(_DEFERRED, status) if raw.spec.node_name else _scheduler_refusal(status)
    return full_pod(raw) if waits or _is_orphan(raw, owner) else _small_pod(raw, owner)


def full_pod(raw: wire.Pod) -> FullPod:
    metadata, spec, status = raw.metadata, raw.spec, raw.status
    owner = _controller(metadata)
    small = structs.replace(_small_pod(raw, owner), limits=pod_limits(spec))
    refusal = None if spec.node_name else _scheduler_refusal(status)
    status_message = refusal.message if refusal else _kubelet_message(status)
    pulled = False
    if small.role is Role.PULL and not refusal and status.phase not in _FINISHED:
        pulled, status_message = pulls.outcome(raw)
    return FullPod(
        *(getattr(small, name) for name in Pod.__struct_fields__),
        owner_uid=_interned(owner.uid) if owner else "",
        template_hash=_interned(metadata.annotations.template_hash),
        priority_class=_interned(spec.priority_class_name),
        injected=injected_requests(spec),
        gated=wire.Gate(well_known.SCHEDULING_GATE) in spec.scheduling_gates,
        deferred=is_resize(_DEFERRED, status),
        evictable=_is_evictable(metadata.annotations, owner),
        preempted=any(
            each.reason == "PreemptionByScheduler" and each.status == "True"
            for each in decode_conditions(status.conditions) or ()
        ),
        nominated_node=status.nominated_node_name,
        unschedulable=refusal is not None,
        running=status.phase == "Running" and not status_message,
        finished=status.phase in _FINISHED,
        claimed_resources=tuple(
            each.resource_name for each in status.extended_resource_claim_status.request_mappings
        ),
        pulled=pulled,
        status_message=status_message,
    )


def _small_pod(raw: wire.Pod, owner: wire.Owner | None) -> Pod:
    metadata = raw.metadata
    labels, requests = _labels(bytes(metadata.labels)), pod_requests(raw.spec, raw.status)
    if _is_config(owner) or _is_orphan(raw, owner):
        role = _placeholder_role(labels, requests)
    elif metadata.annotations.mirror is not None or (owner and owner.kind in ("DaemonSet", "Node")):
        role = Role.DAEMON
    else:
        role = Role.WORKLOAD
    is_unmanaged = role is Role.WORKLOAD and not (owner and owner.kind in BUILT_IN_OWNERS)
    return Pod(
        metadata.uid,
        _interned(metadata.namespace),
        metadata.name,
        role,
        _interned(raw.spec.node_name),
        requests,
        labels,
        raw.spec.priority,
        placement_of(raw.spec, is_daemon=role is Role.DAEMON),
        _owner_name(owner.kind, owner.name) if owner else "",
        _shared_time(metadata.creation_timestamp),
        metadata.deletion_timestamp is not None,
        _interned(owner.kind) if owner else "",
        metadata.generation > 1 and role is Role.WORKLOAD,
        pod_limits(raw.spec) if is_unmanaged else _NO_LIMITS,
    )


@lru_cache(maxsize=16384)
def _owner_name(kind: str, name: str) -> str:
    """A Deployment or a Rollout names a ReplicaSet after itself and the template's hash."""
    return name.rsplit("-", 1)[0] if kind == "ReplicaSet" else name


def _controller(metadata: wire.Metadata) -> wire.Owner | None:
    for owner in metadata.owner_references:
        if owner.controller:
            return owner
    return None


def _is_config(owner: wire.Owner | None) -> bool:
    return (
        owner is not None
        and owner.kind == well_known.KIND
        and owner.api_version.startswith(f"{well_known.GROUP}/")
    )


def _is_orphan(raw: wire.Pod, owner: wire.Owner | None) -> bool:
    """A placeholder that has lost its owner. It is no demand, and no config's to touch."""
    return owner is None and raw.spec.priority < 0 and has_lost_its_config(raw.metadata)


def _is_evictable(annotations: wire.Annotations, owner: wire.Owner | None) -> bool:
    if (annotations.do_not_disrupt, annotations.do_not_evict) != ("false", "false"):
        return False
    recreated = owner is not None and owner.kind in _KINDS_THAT_RECREATE_PODS
    return {"true": True, "false": False}.get(annotations.safe_to_evict, recreated)


def _placeholder_role(labels: Labels, requests: Resources) -> Role:
    """Go by the label, or by the requests where another implementation left none."""
    match labels.get(well_known.TYPE_LABEL):
        case well_known.BUFFER_POD:
            return Role.BUFFER
        case well_known.NODE_ANCHOR:
            return Role.ANCHOR
        case well_known.PRE_PULL:
            return Role.PULL
    reserves = any(amount for name, amount in requests.items() if name != PODS)
    return Role.BUFFER if reserves else Role.ANCHOR


def _scheduler_refusal(status: wire.PodStatus) -> wire.Condition | None:
    for condition in decode_conditions(status.conditions) or ():
        if condition.type == "PodScheduled" and condition.reason == "Unschedulable":
            return condition
    return None


def _kubelet_message(status: wire.PodStatus) -> str:
    if status.phase in _FINISHED:
        return ": ".join(filter(None, (status.reason or status.phase, status.message)))
    for container in status.container_statuses:
        waiting = (json.decode(container.state) or {}).get("waiting") or {}
        if waiting.get("reason") and waiting["reason"] not in _STARTING:
            return ": ".join(filter(None, (waiting["reason"], waiting.get("message"))))
    return ""


@shared
def _labels(raw: bytes) -> Labels:
    return {_interned(key): _interned(value) for key, value in (_decode_labels(raw) or {}).items()}


@lru_cache(maxsize=16384)
def _interned(text: str) -> str:
    """Like `sys.intern`, which on some versions of Python never lets go."""
    return text


@lru_cache(maxsize=4096)
def _shared_time(time: datetime) -> datetime:
    """Replicas are mostly made within the same second."""
    return time
