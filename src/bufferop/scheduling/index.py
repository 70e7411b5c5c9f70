"""A snapshot's usable nodes in sorted order, so that a search visits few of them."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from heapq import merge
from operator import itemgetter

from bufferop.cluster.node import Node, Taint
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod
from bufferop.cluster.quantity import PODS
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.filters import fits

_UTILIZATION = ""

_Entry = tuple[float, str]
"""A measure of a node, and its name."""


class _Orders:
    """Of the nodes that have the same taints, so that a search skips other pools as a whole."""

    def __init__(self, sample: Node) -> None:
        self.sample = sample
        self.by: dict[str, list[_Entry]] = defaultdict(list)
        """By what they have free of each resource, and by utilization."""


class NodeIndex:
    """It follows the snapshot, which must not change while a result is being iterated."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._orders: dict[tuple[Taint, ...], _Orders] = {}
        self._keys: dict[str, tuple[_Orders, dict[str, float]]] = {}
        """By node, where it stands in each order."""
        self._with_placeholders: dict[str, NodeInfo] = {}
        self._stale = dict.fromkeys(snapshot.nodes)
        snapshot.node_listeners.append(self._mark_stale)

    def fitting(self, pod: FullPod, *, emptiest_first: bool = False) -> Iterator[NodeInfo]:
        """In order of what they have free of the resource that rules out most nodes."""
        if (pinned := pod.scope.pinned_node) is not None:
            return (info for info in [self.snapshot.info(pinned)] if fits(pod, info))
        self._refresh()
        tolerated = [each.by for each in self._orders.values() if pod.scope.tolerates(each.sample)]
        choices = [
            [
                (by[name], range(bisect_left(by[name], (amount, "")), len(by[name])))
                for by in tolerated
            ]
            for name, amount in pod.requests.items()
            if amount and name != PODS
        ]
        if choices:
            ranges = min(choices, key=lambda each: sum([len(places) for _, places in each]))
        else:
            ranges = [(by[_UTILIZATION], range(len(by[_UTILIZATION]))[::-1]) for by in tolerated]
        step = -1 if emptiest_first else 1
        runs = [map(order.__getitem__, places[::step]) for order, places in ranges]
        entries = (
            runs[0] if len(runs) == 1 else merge(*runs, reverse=emptiest_first == bool(choices))
        )
        infos = (self.snapshot.info(name) for _, name in entries)
        return (info for info in infos if fits(pod, info))

    def utilized_at_most(self, share: float) -> list[NodeInfo]:
        self._refresh()
        entries = []
        for order in (each.by[_UTILIZATION] for each in self._orders.values()):
            entries += order[: bisect_right(order, share, key=itemgetter(0))]
        return [self.snapshot.info(name) for _, name in sorted(entries)]

    def with_placeholders(self) -> Iterator[NodeInfo]:
        """The node that got its first placeholder last comes first."""
        self._refresh()
        return reversed(self._with_placeholders.values())

    def _mark_stale(self, name: str) -> None:
        self._stale[name] = None

    def _refresh(self) -> None:
        for name in self._stale:
            if name in self._keys:
                orders, keys = self._keys.pop(name)
                for measure, value in keys.items():
                    del orders.by[measure][bisect_left(orders.by[measure], (value, name))]
            if (node := (info := self.snapshot.info(name)).node).usable:
                if node.taints not in self._orders:
                    self._orders[node.taints] = _Orders(node)
                orders, keys = (
                    self._orders[node.taints],
                    {**info.free, _UTILIZATION: info.utilization},
                )
                keys.pop(PODS, None)
                self._keys[name] = orders, keys
                for measure, value in keys.items():
                    insort(orders.by[measure], (value, name))
            if info.placeholders:
                self._with_placeholders[name] = info
            else:
                self._with_placeholders.pop(name, None)
        self._stale.clear()
