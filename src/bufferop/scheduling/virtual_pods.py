"""Where an autoscaler finds room for the virtual pods of a CapacityBuffer.

No API says so, and the scheduler does not see them. They fit where a real pod would without
preempting, and no two buffers share the same room.
"""

from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import Pod, Role
from bufferop.cluster.quantity import Resources, minus
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.filters import conflict, inter_pod_affinity, node_ports
from bufferop.scheduling.resources import count_fitting, insufficient
from bufferop.scheduling.room import room_for, unmodelled


def place_virtual_pods(
    pod: Pod, count: int, earlier: Iterable[tuple[Pod, int]], snapshot: Snapshot
) -> list[str]:
    """The node of each that fits, once the `earlier` pods have theirs."""
    if pod.placement.spread and not any(unmodelled(pod)):
        count = min(count, room_for(replace(pod, role=Role.WORKLOAD, priority=0), snapshot))
    ours = snapshot.usable_nodes(pod.scope)
    free: dict[NodeInfo, Resources] = {}
    nodes_of = cache(snapshot.usable_nodes)

    @cache
    def ours_last(scope: Scope) -> list[NodeInfo]:
        """The autoscaler adds a node only for what is left over, so theirs go elsewhere first."""
        return sorted(nodes_of(scope), key=set(ours).__contains__)

    # Only those matter that share nodes with ours, or with a later one that does.
    rivals, contested = [], set(ours)
    for other, replicas in reversed(list(earlier)):
        if not contested.isdisjoint(nodes := nodes_of(other.scope)):
            contested.update(nodes)
            rivals.append((other, replicas))
    for other, replicas in reversed(rivals):
        _place(other, replicas, ours_last(other.scope), free)
    return _place(pod, count, ours, free)


def _place(
    pod: Pod, count: int, nodes: list[NodeInfo], free: dict[NodeInfo, Resources]
) -> list[str]:
    placed: list[str] = []
    most = 1 if conflict(pod, pod) else count
    for info in nodes:
        if len(placed) >= count:
            break
        room = free.get(info, info.free)
        if insufficient(pod.requests, room):
            continue
        fitting = min(count_fitting(pod.requests, [room]), most, count - len(placed))
        if not (node_ports(pod, info) or inter_pod_affinity(pod, info)):
            placed += [info.node.name] * fitting
            free[info] = minus(room, {name: fitting * each for name, each in pod.requests.items()})
    return placed
