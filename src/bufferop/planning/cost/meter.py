"""What a buffer adds to the bill at present: the nodes that would not be there without it.

That is not quite the nodes which its placeholders keep. These are charged too:

- one that came for a placeholder, or that placeholders have left, until the autoscaler removes it
- such a node with real pods on it, for as long as those would fit on others
- one that real pods come to need, for the time that they would have waited for a new one

And a node that real pods have just left is free, as it would have stayed for a while anyway.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf

from bufferop.api.spec import Pricing
from bufferop.cluster.pod import FullPod
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.cost.node_cost import nodes_only_for
from bufferop.planning.cost.pool_model import NodeCount
from bufferop.planning.cost.spending import DAY, RESERVE
from bufferop.scheduling.resources import insufficient


@dataclass
class _Charge:
    share: float = 1
    left_at: float = inf
    """Since when the node has had no placeholder."""
    emptied_at: float = inf
    """Since when it has had no workload pod either."""

    @property
    def until(self) -> float:
        """A node that is still there by then is kept by something else."""
        return min(self.left_at + DAY, self.emptied_at + RESERVE)


class Meter:
    def __init__(self, snapshot: Snapshot) -> None:
        self.scopes: Collection[Scope] = ()
        """Of the config's groups."""
        self.boot = 0.0
        """The seconds that a new node takes."""
        self.charged: dict[str, _Charge] = {}
        """By the node's name."""
        self.due = inf
        """When it may read otherwise, although the cluster is the same."""
        self._snapshot = snapshot
        self._taken: dict[str, tuple[float, float]] = {}
        """For the nodes that real pods have come to need: the share, and until when it counts."""
        self._pending: dict[str, tuple[FullPod, float]] = {}
        """By the template's hash, the last placeholder that had no node, and when that was."""
        self._known: set[str] = set()
        self._looked_at = -inf
        self._without = NodeCount()

    def per_month(self, placeholders: Collection[FullPod], pricing: Pricing, now: float) -> float:
        nodes = self._snapshot.nodes
        self._charge_new_nodes(placeholders, now)
        self._follow([pod for pod in placeholders if pod.node in nodes], now)
        ends = [each.until for each in self.charged.values()]
        added = self._added_part(now)
        self.due = min([self._without.due(now), *ends, *(end for _, end in self._taken.values())])
        shares = {name: added * each.share for name, each in self.charged.items()}
        shares |= {name: share for name, (share, _) in self._taken.items()}
        return sum(each * pricing.per_month(nodes[k].allocatable) for k, each in shares.items())

    def _charge_new_nodes(self, placeholders: Collection[FullPod], now: float) -> None:
        """The placeholder that a node came for may have found other room, or have been deleted."""
        nodes = self._snapshot.nodes
        # Those that were pending at the last look were so until now, for all that is known.
        since, self._looked_at = self._looked_at - self.boot, now
        self._pending = {k: v for k, v in self._pending.items() if v[1] >= since}
        for name in nodes.keys() - self._known if self._pending else ():
            if any(
                pod.scope.admits(nodes[name])
                and not insufficient(pod.requests, nodes[name].allocatable)
                for pod, _ in self._pending.values()
            ):
                self.charged[name] = _Charge()
        self._pending |= {pod.template_hash: (pod, now) for pod in placeholders if not pod.node}
        self._known = set(nodes) if self._pending else set()

    def _follow(self, placed: Collection[FullPod], now: float) -> None:
        snapshot, held = self._snapshot, {pod.node for pod in placed}
        for name, each in self.charged.items():
            is_empty = name not in held and not snapshot.info(name).workloads
            each.left_at = inf if name in held else min(each.left_at, now)
            each.emptied_at = min(each.emptied_at, now) if is_empty else inf
        before = {k: v for k, v in self.charged.items() if k in snapshot.nodes and now < v.until}
        earlier, self.charged = {name: each.share for name, each in before.items()}, {}
        for node, share in nodes_only_for(placed, snapshot, earlier):
            self.charged[node.name] = before.get(node.name) or _Charge()
            self.charged[node.name].share = share
        self._taken |= {name: (share, now + self.boot) for name, share in earlier.items()}
        self._taken = {
            name: (share, end)
            for name, (share, end) in self._taken.items()
            if name in snapshot.nodes and name not in self.charged and now < end
        }

    def _added_part(self, now: float) -> float:
        """Of the charged nodes. The others make up for nodes that would not have gone yet."""
        totals = self._snapshot.totals(*self.scopes)
        busy = sum(bool(self._snapshot.info(name).workloads) for name in self.charged)
        self._without.follow(needed := max(0, totals.busy - busy), 0, now)
        others = max(needed, totals.nodes - len(self.charged))
        return max(0, 1 - max(0, self._without.ready(now) - others) / max(1, len(self.charged)))
