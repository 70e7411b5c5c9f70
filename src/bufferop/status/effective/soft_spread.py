"""Replicas that buffer pods keep from spreading.

The scheduler preempts only when no node fits. So a pod that merely prefers a zone does not go there
while placeholders hold all of its room and another zone has some free.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from bufferop.cluster.node import HOSTNAME_LABEL
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.placement import SpreadConstraint
from bufferop.cluster.pod import Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.group_plan import GroupPlan
from bufferop.planning.finding import Finding, some
from bufferop.planning.reasons import Effective
from bufferop.scheduling.resources import insufficient

# These bound the work of one report.
_MAX_WORKLOADS = 500
_MAX_SKEWED = 5


def overridden_spread(plans: Collection[GroupPlan], snapshot: Snapshot) -> Iterator[Finding]:
    names = {each.pod.node for plan in plans if plan.group.key.is_buffer for each in plan.members}
    holding = [snapshot.info(name) for name in sorted(names) if name in snapshot.nodes]
    for pod, key, lacking in islice(_skewed(holding, snapshot), _MAX_SKEWED):
        rooms = (
            i for i in snapshot.usable_nodes(pod.scope) if not insufficient(pod.requests, i.free)
        )
        if (free := {info.node.labels.get(key) for info in rooms}) and free.isdisjoint(lacking):
            yield Effective.RoomNotUsable(
                f"Pods of {pod.namespace}/{pod.owner or pod.name} prefer {some(sorted(lacking))},"
                " where buffer pods hold all the room. The scheduler does not preempt for a"
                " preference, so they go elsewhere.",
                "Make their spread DoNotSchedule, or set bufferPods.backend to capacityBuffer.",
            )
            return


def _skewed(
    holding: Collection[NodeInfo], snapshot: Snapshot
) -> Iterator[tuple[Pod, str, set[str]]]:
    """A replica, a topology key, and the domains with too few replicas where room is held."""
    workloads = islice(snapshot.softly_spread.items(), _MAX_WORKLOADS if holding else 0)
    by_domain: dict[str, dict[str, list[NodeInfo]]] = {}
    for (_, owner, placement), nodes in workloads:
        for rule in (each for each in placement.soft_spread if each.topology_key != HOSTNAME_LABEL):
            if (key := rule.topology_key) not in by_domain:
                by_domain[key] = {}
                for info in (each for each in holding if key in each.node.labels):
                    by_domain[key].setdefault(info.node.labels[key], []).append(info)
            if not (short := _short_of(rule, nodes, by_domain[key], snapshot)):
                continue
            pods = snapshot.info(next(iter(nodes))).workloads.values()
            pod = next(e for e in pods if (e.owner, e.placement) == (owner, placement))
            if lacking := {d for d in short if any(_could_take(i, pod) for i in by_domain[key][d])}:
                yield pod, key, lacking


def _short_of(
    rule: SpreadConstraint, nodes: dict[str, int], domains: Collection[str], snapshot: Snapshot
) -> list[str]:
    counts: Counter[str | None] = Counter()
    for name, pods in nodes.items():
        counts[snapshot.info(name).node.labels.get(rule.topology_key)] += pods
    return [each for each in domains if max(counts.values()) - counts[each] > rule.max_skew]


def _could_take(info: NodeInfo, pod: Pod) -> bool:
    return pod.scope.admits(info.node) and not insufficient(pod.requests, info.available)
