"""The nodes that a waiting pod could run on, if they had room."""

from collections.abc import Iterable
from functools import cached_property

from bufferop.cluster.node import HOSTNAME_LABEL, Node
from bufferop.cluster.node_size import is_karpenters, selects_a_size
from bufferop.cluster.pod import REAL_ROLES, Pod
from bufferop.cluster.quantity import PODS, Resources, format_amount
from bufferop.cluster.scope import alternatives
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.resources import insufficient
from bufferop.scheduling.topology import ClosedDomains, wide_keys

TAINTS = "taints"


class Reach:
    def __init__(self, pod: Pod, snapshot: Snapshot) -> None:
        self.pod = pod
        self.snapshot = snapshot
        self.requests = {k: v for k, v in sorted(pod.requests.items()) if v and k != PODS}
        self.nodes = {node.name: node for node in snapshot.nodes_in(pod.scope)}
        """Those that its selector, affinity and tolerations admit, whatever their health."""
        self.closed = ClosedDomains(pod, snapshot)
        self.wide_key = min(wide_keys(pod), default=None)

    def key_against(self, node: Node) -> str | None:
        """The label that keeps it off the node, or TAINTS."""
        if node.name not in self.nodes:
            if self.pod.scope.selects(node):
                return TAINTS
            asked = [each for one in alternatives(self.pod.scope) for each in one]
            return next((e.key for e in asked if not e.holds_for(node.labels)), HOSTNAME_LABEL)
        others = self.snapshot.info(node.name).with_conflicts.values()
        clashes = self.pod.placement.host_ports and any(
            each.role in REAL_ROLES and self.pod.shares_a_port_with(each) for each in others
        )
        return self.closed.key_against(node.labels) or (HOSTNAME_LABEL if clashes else None)

    def could_use_one_like(self, node: Node) -> bool:
        """Whether a new node of the same pool and zone would be open to it."""
        return self.closed.key_against(node.labels) in (None, HOSTNAME_LABEL)

    def domains_of(self, nodes: Iterable[Node]) -> set[str]:
        key = self.wide_key or ""
        return {node.labels[key] for node in nodes if key in node.labels}

    def largest_of(self, nodes: Iterable[Node]) -> Resources | None:
        """What the one that suits the pod best would have if it were new. None if none is known."""

        def share_held(room: Resources) -> float:
            return min((room.get(k, 0) / v for k, v in self.requests.items()), default=1)

        rooms = (self.snapshot.info(node.name).capacity for node in nodes if node.allocatable)
        return max(rooms, key=share_held, default=None)

    @cached_property
    def outgrown(self) -> Resources:
        """If no node could hold the pod, what the largest has of each resource that it lacks."""
        scope, largest = self.pod.scope, self.largest_of(self.nodes.values())
        if largest is None or (is_karpenters(scope, self.snapshot) and not selects_a_size(scope)):
            return {}
        return {name: max(0, largest.get(name, 0)) for name in insufficient(self.requests, largest)}


def in_words(resources: Resources) -> str:
    return " and ".join(f"{format_amount(k, v)} {k}" for k, v in resources.items()) or "nothing"
