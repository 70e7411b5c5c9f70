"""Pods, cut down to records.

Most pods only add to totals, so `Pod` leaves out all that changes while one runs: an event that
changes nothing in the record costs no further work. Placeholders are kept in full, and so are
pods while the scheduler finds no node for them or the kubelet no room for their resize.
"""

from datetime import UTC, datetime
from enum import Enum, auto

from msgspec import Struct, field

from bufferop.cluster.anti_affinity import AntiAffinityTerm
from bufferop.cluster.placement import Placement
from bufferop.cluster.quantity import Resources
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Labels


class Role(Enum):
    WORKLOAD = auto()
    DAEMON = auto()
    """A DaemonSet or static pod. It comes with its node, so it does not make the node busy."""
    BUFFER = auto()
    ANCHOR = auto()
    PULL = auto()
    """Pulls images for a config and then goes. It counts for nothing on its node."""


REAL_ROLES = (Role.WORKLOAD, Role.DAEMON)
BUILT_IN_OWNERS = frozenset({"ReplicaSet", "ReplicationController", "StatefulSet", "Job"})


class Pod(Struct, frozen=True, gc=False):
    uid: str
    namespace: str
    name: str
    role: Role
    node: str
    """Empty until the pod is bound."""
    requests: Resources
    labels: Labels
    priority: int = 0
    placement: Placement = Placement()
    """As admission left it, which may be wider or narrower than what was asked for."""
    owner: str = ""
    """The name of its controller. For a ReplicaSet, that of the workload which made it."""
    created: datetime = datetime.fromtimestamp(0, UTC)
    terminating: bool = False
    owner_kind: str = ""
    edited: bool = False
    """Its spec has changed since it was admitted, as by a resize. Known from Kubernetes 1.33."""
    limits: Resources = field(default_factory=dict)
    """Known only for a FullPod, and for a workload pod that has no built-in controller."""

    @property
    def scope(self) -> Scope:
        return self.placement.scope

    @property
    def anti_affinity(self) -> tuple[AntiAffinityTerm, ...]:
        return self.placement.anti_affinity

    def avoids(self, other: "Pod") -> bool:
        """Whether its anti-affinity keeps it from sharing a node with the other."""
        return any(
            term.selects(self.namespace, other.namespace, other.labels)
            for term in self.anti_affinity
        )

    def shares_a_port_with(self, other: "Pod") -> bool:
        theirs = other.placement.host_ports
        return any(own.clashes_with(each) for own in self.placement.host_ports for each in theirs)


class FullPod(Pod, frozen=True, gc=False, kw_only=True):
    owner_uid: str = ""
    template_hash: str = ""
    priority_class: str = ""
    injected: Resources = field(default_factory=dict)
    """Of a placeholder: what the containers that admission added to it request."""
    gated: bool = False
    """It has our scheduling gate."""
    deferred: bool = False
    """The kubelet has put off its resize for lack of room."""
    evictable: bool = True
    """Whether an autoscaler would evict it to remove its node."""
    preempted: bool = False
    """Always False before Kubernetes 1.26, which does not mark preempted pods."""
    nominated_node: str = ""
    unschedulable: bool = False
    running: bool = False
    finished: bool = False
    claimed_resources: tuple[str, ...] = ()
    """The extended resources for which the scheduler gave it DRA devices."""
    pulled: bool = False
    """Of a pull pod: all its images are on the node."""
    status_message: str = ""
    """Why it does not run, in the words of the scheduler or the kubelet."""

    @property
    def is_placeholder(self) -> bool:
        return self.role in (Role.BUFFER, Role.ANCHOR)

    @property
    def needs_a_new_node(self) -> bool:
        return self.unschedulable and not self.scope.pinned_node
