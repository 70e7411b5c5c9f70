"""What a buffer adds to the bill at present: the nodes that would not be there without it.

That is not quite the nodes which its placeholders keep. These are charged too:

- one that came for a placeholder, or that placeholders have left, until the autoscaler removes it
- such a node with real pods on it, for as long as those would fit on others
- one that real pods come to need, for the time that they would have waited for a new one

And a node that real pods have just left is free, as it would have stayed for a while anyway. That
is counted in each pool by itself, and not under Karpenter, which by default removes a node at once.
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
        self._without: dict[Scope, NodeCount] = {}

    def per_month(self, placeholders: Collection[FullPod], pricing: Pricing, now: float) -> float:
        nodes = self._snapshot.nodes
        self._charge_new_nodes(placeholders, now)
        self._follow([pod for pod in placeholders if pod.node in nodes], now)
        ends = [each.until for each in self.charged.values()]
        added = self._added_parts(now)
        ends += [each.due(now) for each in self._without.values()]
        self.due = min([inf, *ends, *(end for _, end in self._taken.values())])
        shares = {name: added.get(name, 1) * each.share for name, each in self.charged.items()}
        shares |= {name: share for name, (share, _) in self._taken.items()}
        return sum(each * pricing.per_month(nodes[k].allocatable) for k, each in shares.items())

    def resume(self, missing: float, pricing: Pricing) -> None:
        """Charge empty nodes for what an earlier process charged a month, and this one does not.

        Its placeholders have probably left them, and no other record of that is kept.
        """
        for node in (node for scope in self.scopes for node in self._snapshot.nodes_in(scope)):
            if missing <= 0:
                return
            if node.name not in self.charged and self._snapshot.info(node.name).is_empty:
                self.charged[node.name] = _Charge()
                missing -= pricing.per_month(node.allocatable)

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

    def _added_parts(self, now: float) -> dict[str, float]:
        """Of each charged node, as the narrowest scope that has it counts."""
        snapshot, parts = self._snapshot, dict[str, float]()
        self._without = {each: self._without.get(each) or NodeCount() for each in self.scopes}
        for scope in sorted(self.scopes, key=lambda each: -snapshot.totals(each).nodes):
            names = [name for name in self.charged if snapshot.admits(scope, snapshot.nodes[name])]
            parts |= dict.fromkeys(names, self._added_part(scope, names, now))
        return parts

    def _added_part(self, scope: Scope, charged: Collection[str], now: float) -> float:
        """Of a scope's charged nodes. The others make up for nodes that would not have gone yet."""
        totals, without = self._snapshot.totals(scope), self._without[scope]
        busy = sum(bool(self._snapshot.info(name).workloads) for name in charged)
        without.follow(needed := max(0, totals.busy - busy), 0, now)
        if totals.of_karpenter:
            return 1
        others = max(needed, totals.nodes - len(charged))
        return max(0, 1 - max(0, without.ready(now) - others) / max(1, len(charged)))
