"""Hold anchors: one on every usable node, unless another config holds it already."""

from dataclasses import dataclass

from bufferop.cluster import well_known
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.rules.size import Size


@dataclass(frozen=True)
class Hold:
    scope: Scope
    owner_uid: str
    follows_load = False
    follows_scope = True

    def size(self, snapshot: Snapshot) -> Size:
        usable = [info.node.name for info in snapshot.usable_nodes(self.scope)]
        nodes = frozenset(
            name for name in usable if self._holder(snapshot, name) in (None, self.owner_uid)
        )
        others = len(usable) - len(nodes)
        # Pressure passes. No anchor can start there meanwhile, but one that runs keeps its node.
        pressed = {
            info.node.name
            for info in snapshot.nodes_under_pressure(self.scope)
            if self._holder(snapshot, info.node.name) == self.owner_uid
        }
        explanation = (
            f"One on each of {len(usable)} usable nodes"
            + (f", less {others} that another config holds" if others else "")
            + (f", and {len(pressed)} under pressure" if pressed else "")
            + "; these nodes will not scale down."
        )
        return Size(len(nodes | pressed), explanation, nodes=nodes | pressed)

    def _holder(self, snapshot: Snapshot, node: str) -> str | None:
        """Where two configs raced for a node, both see the same winner: the older anchor."""
        anchors = [
            pod
            for pod in snapshot.info(node).placeholders.values()
            if pod.labels.get(well_known.ANCHOR_LABEL) == well_known.HOLD and not pod.terminating
        ]
        oldest = min(anchors, key=lambda pod: (pod.created, pod.uid), default=None)
        return oldest.owner_uid if oldest else None
