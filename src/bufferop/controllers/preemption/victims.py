"""Freeing room for a whole burst at once, ahead of the scheduler.

The scheduler preempts for one pod at a time, with three writes each under its own rate limit. Once
it has done so for one replica, the others that wait will need the same. Deleting the buffer pods
for them leaves it only the binding to do. The scheduler goes on preempting meanwhile, so each round
frees half of what is still missing. Room that is freed in vain is still room.

Replicas go wherever room is free, so it is freed as they would spread with no buffer: each time in
the zone that has fewest of them, and there on the node that has fewest.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from math import ceil

from bufferop.cluster.matching import Query
from bufferop.cluster.node import HOSTNAME_LABEL, ZONE_LABEL
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.preemption import select_victims
from bufferop.scheduling.resources import fitting_in_each
from bufferop.scheduling.room import room_for


def is_predictable(pod: Pod) -> bool:
    """Whether room of its size is all that it needs, its spread aside."""
    placement = pod.placement
    return not (
        placement.anti_affinity
        or placement.host_ports
        or placement.has_pod_affinity
        or placement.has_resource_claims
        or placement.has_volume_claims
    )


def replicas_of(pod: Pod) -> Query:
    return Query(pod.namespace, owner=pod.owner)


def victims_for(
    pod: FullPod, waiting: int, willing: Sequence[FullPod], snapshot: Snapshot
) -> Iterator[list[FullPod]]:
    """The `willing` placeholders that go in one round, while `waiting` pods like this one wait.

    Each item is one short step.
    """
    nodes = {info.node.name: _after_departures(info) for info in snapshot.usable_nodes(pod.scope)}
    placement, bound = pod.placement, snapshot.matching(replicas_of(pod)).by_node
    keys = (each.topology_key for each in placement.spread + placement.soft_spread)
    key = next((each for each in keys if each != HOSTNAME_LABEL), ZONE_LABEL)
    holding = {each.node for each in willing}
    counts, free = Counter[str](), Counter[str]()
    turns: dict[str, list[tuple[int, str]]] = defaultdict(list)
    fitting = fitting_in_each(pod.requests, [info.free for info in nodes.values()])
    for (name, info), places in zip(nodes.items(), fitting, strict=True):
        domain, places, present = (
            info.node.labels.get(key, ""),
            max(0, places),
            len(bound.get(name, ())),
        )
        counts[domain] += present + places
        free[domain] += places
        if name in holding:
            heappush(turns[domain], (present + places, name))

    # Under a hard spread, free room beyond a domain's part of the burst is of no use to it.
    if any(each.topology_key == key for each in placement.spread):
        waiting = min(waiting, room_for(pod, snapshot))
        part = ceil((counts.total() - free.total() + waiting) / max(1, len(counts)))
        waiting += sum(min(free[each], max(0, counts[each] - part)) for each in counts)
    waiting, evictable = ceil((waiting - free.total()) / 2), {each.uid for each in willing}
    while waiting > 0 and (domains := [each for each in turns if turns[each]]):
        domain = min(domains, key=counts.__getitem__)
        replicas, name = heappop(turns[domain])
        if (victims := select_victims(pod, nodes[name], evictable)) is not None:
            nodes[name] = nodes[name].without(victims)
            nodes[name].add(pod)
            if victims:
                waiting -= 1
                counts[domain] += 1
            heappush(turns[domain], (replicas + bool(victims), name))
            yield victims


def _after_departures(info: NodeInfo) -> NodeInfo:
    gone = [each for each in info.placeholders.values() if each.preempted or each.terminating]
    return info.without(gone) if gone else info
