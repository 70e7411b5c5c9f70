"""Which nodes exist only for one config's placeholders.

Such a node holds one of them, and an autoscaler would remove it if there were no placeholders:
it has no workload pod, or it is at most half requested and its pods fit on fuller nodes. Karpenter
has no such threshold. A node that several configs hold is shared by what their placeholders take
of it, and an anchor counts as taking all of it.

For example, three nodes of 8 cores hold placeholders of 6, 6 and 4 cores, and workload pods of 0,
2 and 4. The first has no other use, and the second's pods fit on the third. So two nodes count.
"""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.node import Node
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.filters import fits
from bufferop.scheduling.resources import insufficient

# Cluster Autoscaler's default for --scale-down-utilization-threshold.
_REMOVABLE_UP_TO = 0.5
# These bound the work on a large cluster. A node whose pods find no place within them stays.
_MAX_OTHER_NODES = 200
_MAX_TRIES = 5000


def nodes_only_for(
    pods: Collection[FullPod], snapshot: Snapshot, earlier: Mapping[str, float] | None = None
) -> list[tuple[Node, float]]:
    """For the running placeholders of one config: each such node, and the config's share of it.

    The nodes of an `earlier` answer count for as long as their pods fit on others, whether or not
    an autoscaler would move those: without the placeholders they would never have gone there.
    """
    earlier = earlier or {}
    by_node: dict[str, list[FullPod]] = {name: [] for name in earlier}
    for pod in pods:
        by_node.setdefault(pod.node, []).append(pod)
    held = [snapshot.info(name) for name in by_node]
    unneeded = [info for info in held if not info.workloads]
    busy = [info for info in held if info.workloads]
    if candidates := [each for each in busy if each.node.name in earlier or _may_be_removed(each)]:
        scopes = dict.fromkeys(own[0].scope for e in candidates if (own := by_node[e.node.name]))
        # A hold anchor's scope is its own node.
        nearby = (snapshot.nodes_in(scope) for scope in scopes if not scope.pinned_node)
        nodes = islice(chain(*nearby, snapshot.nodes.values()), _MAX_OTHER_NODES)
        others = (snapshot.info(node.name) for node in nodes)
        staying = {*busy, *(info for info in others if info.workloads)}
        unneeded += _Drain(staying, first=earlier).removed_of(candidates)
    shares = {name: _share(own, snapshot.info(name)) for name, own in by_node.items() if own}
    shares = {**earlier, **shares}
    return [(info.node, shares[info.node.name]) for info in unneeded]


def _may_be_removed(info: NodeInfo) -> bool:
    if info.real_utilization > _REMOVABLE_UP_TO and NODE_POOL_LABEL not in info.node.labels:
        return False
    # Nothing would make a pod without a controller again, so no autoscaler evicts one.
    return all(pod.owner_kind for pod in info.workloads.values())


def _share(own: Sequence[FullPod], info: NodeInfo) -> float:
    others = [
        pod
        for pod in info.placeholders.values()
        if pod.owner_uid != own[0].owner_uid and not pod.terminating
    ]
    if not others:
        return 1.0
    ours, theirs = (sum(_weight(pod, info.node) for pod in each) for each in (own, others))
    return ours / (ours + theirs)


def _weight(pod: Pod, node: Node) -> float:
    if pod.role is Role.ANCHOR:
        return 1.0
    sizes = node.allocatable
    return max(
        (
            amount / sizes[name]
            for name, amount in pod.requests.items()
            if amount and sizes.get(name)
        ),
        default=1.0,
    )


class _Drain:
    """Moves workload pods from emptier nodes to fuller ones, in copies that lack placeholders."""

    def __init__(self, nodes: Iterable[NodeInfo], first: Container[str]) -> None:
        """The nodes that are to go `first` count as the emptiest."""

        def rank(info: NodeInfo) -> tuple[bool, float, str]:
            return info.node.name not in first, info.real_utilization, info.node.name

        self._fullest_first = sorted(nodes, key=rank, reverse=True)
        self._copies: dict[NodeInfo, NodeInfo] = {}
        self._tries = 0

    def removed_of(self, candidates: Iterable[NodeInfo]) -> Iterator[NodeInfo]:
        chosen = set(candidates)
        while self._fullest_first and self._tries < _MAX_TRIES:
            info = self._fullest_first.pop()
            if info in chosen and self._move_all(self._copies.get(info, info).workloads.values()):
                yield info

    def _move_all(self, pods: Iterable[Pod]) -> bool:
        moved: list[tuple[Pod, NodeInfo]] = []
        for pod in pods:
            if (target := self._place_for(pod)) is None:
                for each, info in moved:
                    info.remove(each)
                return False
            target.add(pod)
            moved.append((pod, target))
        return True

    def _place_for(self, pod: Pod) -> NodeInfo | None:
        for info in self._fullest_first:
            self._tries += 1
            if self._tries > _MAX_TRIES:
                break
            if not insufficient(pod.requests, self._copies.get(info, info).available):
                if info not in self._copies:
                    self._copies[info] = info.without(info.placeholders.values())
                if fits(pod, self._copies[info]):
                    return self._copies[info]
        return None
