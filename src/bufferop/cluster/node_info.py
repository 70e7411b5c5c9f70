"""A node and the unfinished pods on it. This is the one record of what a node has left."""

from collections.abc import Iterable, Iterator
from copy import copy
from itertools import chain

from bufferop.cluster import well_known
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.quantity import CPU, MEMORY, Resources, accumulate, minus, tally

_GPUS = (
    "nvidia.com/gpu",
    "habana.ai/gaudi",
    "gpu.intel.com/xe",
    "amd.com/gpu",
    "microsoft.com/directx",
)


class NodeInfo:
    def __init__(self, node: Node, pods: Iterable[Pod] = ()) -> None:
        self.node = node
        self.daemons: dict[str, Pod] = {}
        self.workloads: dict[str, Pod] = {}
        self.placeholders: dict[str, FullPod] = {}
        self.low_priorities: dict[int, int] = {}
        """How many workload pods have each priority below 0, where placeholders rank."""
        self.with_conflicts: dict[str, Pod] = {}
        """Pods with anti-affinity or a host port."""
        self.capacity = dict(node.allocatable)
        """Allocatable less daemons: what the node would have if it were new."""
        self.available = dict(node.allocatable)
        """That less workload pods: what a pod that preempts placeholders can have."""
        self.free = dict(node.allocatable)
        """That less placeholders."""
        for pod in pods:
            self.add(pod)

    @classmethod
    def unknown(cls, name: str) -> "NodeInfo":
        """For pods that name a node which we have not seen yet, or which is gone."""
        return cls(Node("", name, {}, {}, usable=False, schedulable=False))

    @property
    def pods(self) -> Iterator[Pod]:
        return chain(self.daemons.values(), self.workloads.values(), self.placeholders.values())

    @property
    def spare_anchors(self) -> list[FullPod]:
        pods = self.placeholders.values()
        return [pod for pod in pods if pod.labels.get(well_known.ANCHOR_LABEL) == well_known.SPARE]

    @property
    def is_empty(self) -> bool:
        """Daemons aside."""
        return not (self.workloads or self.placeholders)

    @property
    def is_spare(self) -> bool:
        """Whether it is empty but for anchors."""
        return not self.workloads and all(
            pod.role is Role.ANCHOR for pod in self.placeholders.values()
        )

    @property
    def utilization(self) -> float:
        """As Cluster Autoscaler has it: the requested share of the GPUs, if there are any, and
        otherwise of CPU or of memory, whichever is larger."""
        return self._utilization(self.free)

    @property
    def real_utilization(self) -> float:
        """The same without its placeholders."""
        return self._utilization(self.available)

    def free_share(self, resource: str) -> float:
        return self._share(self.free, resource)

    def set_node(self, node: Node) -> None:
        growth, self.node = minus(node.allocatable, self.node.allocatable), node
        for room in (self.capacity, self.available, self.free):
            accumulate(room, growth)

    def add(self, pod: Pod) -> None:
        if pod.placement.anti_affinity or pod.placement.host_ports:
            self.with_conflicts[pod.uid] = pod
        if isinstance(pod, FullPod) and pod.is_placeholder:
            self.placeholders[pod.uid] = pod
        else:
            (self.daemons if pod.role is Role.DAEMON else self.workloads)[pod.uid] = pod
        self._account(pod, -1)

    def remove(self, pod: Pod) -> None:
        for pods in (self.daemons, self.workloads, self.placeholders, self.with_conflicts):
            pods.pop(pod.uid, None)
        self._account(pod, 1)

    def without(self, pods: Iterable[Pod]) -> "NodeInfo":
        """A copy that lacks these pods, which must be on the node."""
        clone = copy(self)
        vars(clone).update({k: v.copy() for k, v in vars(self).items() if isinstance(v, dict)})
        for pod in pods:
            clone.remove(pod)
        return clone

    def _utilization(self, room: Resources) -> float:
        for gpu in _GPUS:
            if self.node.allocatable.get(gpu):
                return 1 - self._share(room, gpu)
        return 1 - min(self._share(room, CPU), self._share(room, MEMORY))

    def _share(self, room: Resources, resource: str) -> float:
        total = self.node.allocatable.get(resource)
        return room[resource] / total if total else 0

    def _account(self, pod: Pod, sign: int) -> None:
        accumulate(self.free, pod.requests, sign)
        if pod.role is Role.WORKLOAD or pod.role is Role.DAEMON:
            accumulate(self.available, pod.requests, sign)
        if pod.role is Role.DAEMON:
            accumulate(self.capacity, pod.requests, sign)
        if pod.priority < 0 and pod.role is Role.WORKLOAD:
            tally(self.low_priorities, pod.priority, -sign)
