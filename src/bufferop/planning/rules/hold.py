"""Hold anchors: on every usable node, on a spare that was taken, or for a node that expired."""

from dataclasses import dataclass

from bufferop.cluster import well_known
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.quantity import Resources, accumulate
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.rules.size import Size
from bufferop.scheduling.resources import insufficient

# With less than this share of a resource left, a node has no cheaper replacement.
_FULL = 0.1


@dataclass(frozen=True)
class Hold:
    """One on each usable node, unless another config holds it already."""

    scope: Scope
    owner_uid: str
    follows_load = False
    follows_scope = True

    def size(self, snapshot: Snapshot) -> Size:
        usable = [info.node.name for info in snapshot.usable_nodes(self.scope)]
        nodes = frozenset(
            name for name in usable if holder_of(snapshot.info(name)) in (None, self.owner_uid)
        )
        others = len(usable) - len(nodes)
        # Pressure passes. No anchor can start there meanwhile, but one that runs keeps its node.
        pressed = {
            info.node.name
            for info in snapshot.nodes_under_pressure(self.scope)
            if holder_of(info) == self.owner_uid
        }
        explanation = (
            f"One on each of {len(usable)} usable nodes"
            + (f", less {others} that another config holds" if others else "")
            + (f", and {len(pressed)} under pressure" if pressed else "")
            + "; these nodes will not scale down."
        )
        return Size(len(nodes | pressed), explanation, nodes=nodes | pressed)


@dataclass(frozen=True)
class HoldTaken:
    """One for the rest of a spare node that real pods have taken a part of."""

    node: str
    requests: Resources
    scope: Scope
    load_before: Resources
    """Of each resource that the spare anchor held."""
    owner_uid: str
    follows_load = True
    follows_scope = False

    def size(self, snapshot: Snapshot) -> Size:
        info = snapshot.info(self.node)
        if not self.is_needed(snapshot) or insufficient(self.requests, self._room(info)):
            return Size(0, f"The load on {self.node} has changed.", nodes=frozenset())
        explanation = (
            f"Real pods took a part of spare node {self.node}. The rest is held until it is used or"
            " the load falls back, so that Karpenter evicts none to repack them."
        )
        return Size(1, explanation, nodes=frozenset({self.node}))

    def is_needed(self, snapshot: Snapshot) -> bool:
        info, load = snapshot.info(self.node), snapshot.demand(self.scope, ())
        room = self._room(info)
        return (
            bool(info.workloads)
            and holder_of(info) in (None, self.owner_uid)
            and all(room[name] > _FULL * info.node.allocatable.get(name, 0) for name in room)
            and any(load.get(name, 0) > self.load_before.get(name, 0) for name in room)
        )

    def to_request(self, snapshot: Snapshot) -> Resources:
        """An anchor that has its place is not replaced for a larger one."""
        room = self._room(info := snapshot.info(self.node))
        stays = self.requests and _hold_anchors(info) and not insufficient(self.requests, room)
        return self.requests if stays else room

    def _room(self, info: NodeInfo) -> Resources:
        room = dict(info.available)
        for pod in info.placeholders.values():
            if pod.role is Role.BUFFER and not pod.terminating:
                accumulate(room, pod.requests, -1)
        return {name: room.get(name, 0) for name in self.load_before}


@dataclass(frozen=True)
class ReplaceExpired:
    missing: int
    follows_load = follows_scope = False

    def size(self, snapshot: Snapshot) -> Size:
        return Size(self.missing, f"One to bring back each of {self.missing} expired held nodes.")


def holder_of(info: NodeInfo) -> str | None:
    """Where two configs raced for a node, both see the same winner: the older anchor."""
    oldest = min(_hold_anchors(info), key=lambda pod: (pod.created, pod.uid), default=None)
    return oldest.owner_uid if oldest else None


def _hold_anchors(info: NodeInfo) -> list[FullPod]:
    return [
        pod
        for pod in info.placeholders.values()
        if pod.labels.get(well_known.ANCHOR_LABEL) == well_known.HOLD and not pod.terminating
    ]
