"""Freeing room for a whole burst at once, ahead of the scheduler.

The scheduler preempts for one pod at a time, with three writes each under its own rate limit. Once
it has done so for one replica, the others that wait will need the same. Deleting the buffer pods
for them leaves it only the binding to do. The scheduler goes on preempting meanwhile, so each round
frees half of what is still missing. Room that is freed in vain is still room.
"""

from collections.abc import Iterator, Sequence
from math import ceil

from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.preemption import select_victims
from bufferop.scheduling.resources import count_fitting


def is_predictable(pod: Pod) -> bool:
    """Whether it can take any room of its size in its scope, as the one before it did."""
    placement = pod.placement
    return not (
        placement.spread
        or placement.anti_affinity
        or placement.host_ports
        or placement.has_pod_affinity
        or placement.has_resource_claims
        or placement.has_volume_claims
    )


def victims_for(
    pod: FullPod, waiting: int, willing: Sequence[FullPod], snapshot: Snapshot
) -> Iterator[list[FullPod]]:
    """The `willing` placeholders that go in one round, while `waiting` pods like this one wait.

    Each item is one short step.
    """
    nodes = {info.node.name: _after_departures(info) for info in snapshot.usable_nodes(pod.scope)}
    waiting -= count_fitting(pod.requests, [info.free for info in nodes.values()])
    waiting = ceil(waiting / 2)
    evictable = {each.uid for each in willing}
    for name in sorted(nodes.keys() & {each.node for each in willing}):
        info = nodes[name].without(())
        while waiting > 0 and (victims := select_victims(pod, info, evictable)) is not None:
            for victim in victims:
                info.remove(victim)
            info.add(pod)
            waiting -= bool(victims)
            yield victims


def _after_departures(info: NodeInfo) -> NodeInfo:
    gone = [each for each in info.placeholders.values() if each.preempted or each.terminating]
    return info.without(gone) if gone else info
