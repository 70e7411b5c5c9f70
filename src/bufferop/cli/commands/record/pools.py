"""Which pool each recorded pod is in, by the names that `recommend` gives to pools."""

from collections import Counter, defaultdict

from bufferop.cli.commands.recommend.pools import POOL_LABELS, pools_of
from bufferop.cli.commands.recommend.zonal_groups import merge_zonal_groups
from bufferop.cli.commands.record.constraints import with_gpus
from bufferop.cluster.node import Node
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import CPU, MEMORY, PODS, format_amount
from bufferop.cluster.selectors import Labels
from bufferop.cluster.snapshot import Snapshot
from bufferop.simulation.trace import GPU

_MEBIBYTE = 2**20


class Pools:
    def __init__(self, label: str | None, node_selector: Labels) -> None:
        """Unless a label divides them, the nodes of a selector are one pool."""
        self.snapshot = Snapshot()
        """The caller keeps it current."""
        self._keys = [label] if label else list(node_selector)[:1] or POOL_LABELS
        self._merged: dict[str, str] = {}
        """The pool of each node group that has others like it in other zones."""
        self._samples: dict[str, Node] = {}
        self._sizes: dict[str, Counter[str]] = defaultdict(Counter)

    def merge_zones(self) -> None:
        """Of the groups that have nodes now. One that gets its first later is a pool of its own."""
        if self._keys is POOL_LABELS:
            groups, _ = pools_of(self.snapshot, None)
            merged = merge_zonal_groups(groups, self.snapshot.nodes.values())
            self._merged = {group.name: pool.name for pool in merged for group in pool.groups}

    def find(self, pod: Pod) -> tuple[str, Labels]:
        """The pool's name, and the label that tells it.

        For a pod with no known node it is the pool that it selects, or else one that would take it.
        """
        if (node := self.snapshot.nodes.get(pod.node)) is not None:
            name, label = self._named_by(node.labels)
            self._samples[name] = node
            if not node.serverless:
                self._sizes[name][self._size_of(node)] += 1
            return name, label
        selected = self._named_by({each.key: each.values[0] for each in pod.scope.selector})
        admitted = (node for node in self._samples.values() if pod.scope.admits(node))
        if not selected[0] and (node := next(admitted, None)):
            return self._named_by(node.labels)
        return selected

    def node_flags(self, names: set[str]) -> list[str]:
        """The values of --node that replay these pools, or none if no size is known.

        Each has its commonest size. One that had no node gets the commonest of all.
        """
        if not self._sizes:
            return []
        named = sorted(names & self._sizes.keys() - {""})
        flags = [f"{name}:{_commonest(self._sizes[name])}" for name in named]
        if len(named) < len(names):
            flags.append(_commonest(self._sizes.get("") or sum(self._sizes.values(), Counter())))
        return flags

    def _named_by(self, labels: Labels) -> tuple[str, Labels]:
        for key in self._keys:
            if value := labels.get(key):
                return self._merged.get(value, value), {key: value}
        return "", {}

    def _size_of(self, node: Node) -> str:
        room = dict(with_gpus(self.snapshot.info(node.name).capacity))
        room[MEMORY] = room.get(MEMORY, 0) // _MEBIBYTE * _MEBIBYTE
        return ",".join(
            f"{word}={format_amount(name, room[name])}"
            for word, name in (("cpu", CPU), ("memory", MEMORY), ("gpu", GPU), ("pods", PODS))
            if room.get(name, 0) > 0
        )


def _commonest(sizes: Counter[str]) -> str:
    return sizes.most_common(1)[0][0]
