"""What a buffer adds to the bill at present: the nodes that would not be there without it.

That is more than the nodes which its placeholders keep. A node that came for them stays for a
while after they have gone, and for as long as real pods that had room elsewhere run on it. It is
also less: a node that real pods have just left would have stayed for a while anyway.
"""

from collections.abc import Collection
from math import inf

from bufferop.api.spec import Pricing
from bufferop.cluster.pod import FullPod
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.cost.node_cost import nodes_only_for
from bufferop.planning.cost.pool_model import NodeCount
from bufferop.planning.cost.spending import DAY, RESERVE


class Meter:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._shares: dict[str, float] = {}
        """By the name of each node that is charged."""
        self._left_at: dict[str, float] = {}
        """For those of them that no longer have a placeholder."""
        self._emptied_at: dict[str, float] = {}
        self._taken: dict[str, tuple[float, float]] = {}
        """For those that real pods now need: when a new one would be there, and the share.
        """
        self._without = NodeCount()
        self.due = inf
        """When it may read otherwise, although the cluster is the same."""
        self.scopes: Collection[Scope] = ()
        """Of the config's groups."""

    @property
    def charged(self) -> Collection[str]:
        return self._shares

    def per_month(
        self, placeholders: Collection[FullPod], pricing: Pricing, boot: float, now: float
    ) -> float:
        snapshot = self._snapshot
        pods = [pod for pod in placeholders if pod.node in snapshot.nodes]
        left = (self._shares.keys() & snapshot.nodes.keys()) - {pod.node for pod in pods}
        # A node that is still there after these times is kept by something else.
        self._left_at = {name: self._left_at.get(name, now) for name in left}
        self._emptied_at = {
            name: self._emptied_at.get(name, now)
            for name in left
            if not snapshot.info(name).workloads
        }
        earlier = {
            name: share
            for name, share in self._shares.items()
            if name in snapshot.nodes
            and now < self._left_at.get(name, now) + DAY
            and now < self._emptied_at.get(name, now) + RESERVE
        }
        nodes = nodes_only_for(pods, snapshot, earlier)
        self._shares = {node.name: share for node, share in nodes}
        self._taken |= {name: (now + boot, share) for name, share in earlier.items()}
        self._taken = {
            name: taken
            for name, taken in self._taken.items()
            if name in snapshot.nodes and name not in self._shares and now < taken[0]
        }
        self._emptied_at = {k: v for k, v in self._emptied_at.items() if k in self._shares}
        cost = sum(share * pricing.per_month(node.allocatable) for node, share in nodes)
        added = self._added_part(now)
        self.due = min([self._without.due(now), *(e + RESERVE for e in self._emptied_at.values())])
        self.due = min([self.due, *(until for until, _ in self._taken.values())])
        return cost * added + sum(
            share * pricing.per_month(snapshot.nodes[name].allocatable)
            for name, (_, share) in self._taken.items()
        )

    def _added_part(self, now: float) -> float:
        """Of the charged nodes. The others make up for nodes that would not have gone yet."""
        totals = self._snapshot.totals(*self.scopes)
        busy = sum(bool(self._snapshot.info(name).workloads) for name in self._shares)
        self._without.follow(needed := max(0, totals.busy - busy), 0, now)
        others = max(needed, totals.nodes - len(self._shares))
        return max(0, 1 - max(0, self._without.ready(now) - others) / max(1, len(self._shares)))
