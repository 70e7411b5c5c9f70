"""A node, cut down to what decides where pods can run."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from bufferop.cluster.quantity import Resources
from bufferop.cluster.selectors import Labels

ZONE_LABEL = "topology.kubernetes.io/zone"
HOSTNAME_LABEL = "kubernetes.io/hostname"
OS_LABEL = "kubernetes.io/os"
CONTROL_PLANE_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
"""The keys of both the label and the taint."""
AUTOSCALER_REMOVAL_TAINT = "ToBeDeletedByClusterAutoscaler"

DEPARTURE_TAINTS = frozenset(
    {
        AUTOSCALER_REMOVAL_TAINT,
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "node.cloudprovider.kubernetes.io/shutdown",
        "node.kubernetes.io/out-of-service",
        "node.kubernetes.io/unschedulable",
    }
)

UNAVAILABLE_TAINTS = DEPARTURE_TAINTS | {
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
}
"""Taints that mark a node as unready, cordoned or departing."""

STARTUP_TAINT_PREFIXES = (
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "readiness.k8s.io/",
    "karpenter.sh/unregistered",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cilium.io/agent-not-ready",
    "ebs.csi.aws.com/agent-not-ready",
    "efs.csi.aws.com/agent-not-ready",
)
"""Taints that an agent takes off a new node once it is set up. They never shrink a scope."""

DISK_PRESSURE_TAINT = "node.kubernetes.io/disk-pressure"
PRESSURE_TAINTS = frozenset(
    {
        DISK_PRESSURE_TAINT,
        "node.kubernetes.io/memory-pressure",
        "node.kubernetes.io/network-unavailable",
        "node.kubernetes.io/pid-pressure",
    }
)
"""Memory pressure too keeps out pods of every QoS class: only the PodTolerationRestriction plugin,
which is off by default, lets those in that are not BestEffort."""

HEALTH_TAINTS = UNAVAILABLE_TAINTS | PRESSURE_TAINTS
"""Taints that say how a node is doing and not whom it is for. They never shrink a scope."""

SERVERLESS_LABELS = (
    ("node.kubernetes.io/instance-type", "eklet"),  # TKE's super nodes
    ("type", "virtual-kubelet"),  # Also AKS's and ACK's virtual nodes
    ("eks.amazonaws.com/compute-type", "fargate"),
)
SERVERLESS_TAINTS = frozenset({"eks.tke.cloud.tencent.com/eklet", "virtual-kubelet.io/provider"})

SYSTEM_TAINTS = frozenset(
    {
        *CONTROL_PLANE_ROLES,
        "node-role.kubernetes.io/controlplane",  # RKE's, as is the next
        "node-role.kubernetes.io/etcd",
        "CriticalAddonsOnly",  # The system pools of AKS and EKS, and the servers of k3s
        "components.gke.io/gke-managed-components",
    }
)
"""Taints that keep a node for the cluster's own components."""

CORES_PER_DEVICE = 30
"""Roughly what clouds charge for a GPU."""
_WHOLE_ACCELERATOR = re.compile(r"/(gpu|tpu|neuron|gaudi|i915|xe)$")
_MIG_SLICES = re.compile(r"^nvidia\.com/mig-([1-7])g")
_SHARED_GPU = re.compile(r"^nvidia\.com/(gpu|mig-)|/qgpu-core$")


class Taint(Struct, frozen=True):
    key: str
    effect: str
    value: str = ""


class Node(Struct, frozen=True, gc=False):
    uid: str
    name: str
    labels: Labels
    allocatable: Resources
    """Empty for a serverless node, whose figures stand for no machine."""
    taints: tuple[Taint, ...] = ()
    """Those that reserve the node for some pods: no health taints, no mere preferences.

    While Karpenter starts a node, its NodePool's own start-up taints are among them."""
    usable: bool = True
    """Ready, and not starting, cordoned, being removed, under pressure or serverless."""
    schedulable: bool = True
    """Ready and not cordoned, whatever its taints."""
    pressure: tuple[Taint, ...] = ()
    """The pressure taints of a node that would be usable without them."""
    serverless: bool = False
    """It starts a sandbox for each pod, so one pod leaves nothing warm for the next."""
    starting: bool = False
    """It has a start-up taint, or Karpenter has yet to initialize it."""
    startup_taints: tuple[Taint, ...] = ()
    """Those that can be told by their keys."""
    created: datetime = datetime.fromtimestamp(0, UTC)


def accelerators_in(allocatable: Resources) -> list[str]:
    """By their vendors' names. Other extended resources, such as network cards, cost nothing."""
    offered = (name for name, amount in allocatable.items() if amount)
    return [name for name in offered if accelerators_per_unit(name) or _SHARED_GPU.search(name)]


def accelerators_per_unit(resource: str) -> float:
    """0 for any other resource, and for a share of a GPU whose size is not known."""
    if slices := _MIG_SLICES.search(resource):
        return int(slices[1]) / 7
    return bool(_WHOLE_ACCELERATOR.search(resource))


def is_serverless(labels: Labels, taints: Iterable[Taint]) -> bool:
    return any(labels.get(key) == value for key, value in SERVERLESS_LABELS) or any(
        taint.key in SERVERLESS_TAINTS for taint in taints
    )
