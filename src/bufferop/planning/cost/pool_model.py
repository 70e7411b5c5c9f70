"""The nodes of one scope, as an autoscaler would keep them with a buffer that does not exist.

The pool needs the nodes that are in use, those for the pods that wait, and those for the
placeholders that fit in neither. It is counted twice, with the placeholders and without. The
difference is the buffer's cost, and a waiting pod that fits in it would have started at once.

Take nodes of 8 cores, three of them full and one with 3 cores free. Of 6 buffer pods of 2 cores,
one fits there and five need two more nodes. Those would take the next 16 cores of pods that wait.
"""

from bisect import bisect_right
from dataclasses import dataclass
from math import inf

from bufferop.cluster.node import Node
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.quantity import Resources, accumulate
from bufferop.scheduling.resources import insufficient

# Cluster Autoscaler's default for how long a node is unneeded, and for its rest after a scale-up.
_SCALE_DOWN_AFTER = 600.0
# It bounds the work for each pod of a burst.
_OPEN_NODES = 16


class NodeCount:
    """It follows the nodes that are needed: up when they have booted, and down after a wait."""

    def __init__(self) -> None:
        self._ready_at: list[float] = []
        """In order."""
        self._unneeded_since: list[float] = []
        """Of the last nodes, the very last first."""
        self._added_at = -inf

    def ready(self, now: float) -> int:
        return bisect_right(self._ready_at, now)

    def due(self, now: float) -> float:
        """When the count changes next."""
        ready = self.ready(now)
        return min([self._next_removal, *self._ready_at[ready : ready + 1]])

    def follow(self, needed: int, boot: float, now: float, *, shrinks: bool = True) -> None:
        if (missing := needed - len(self._ready_at)) > 0:
            self._ready_at += [max([now + boot, *self._ready_at[-1:]])] * missing
            self._added_at = now
        unneeded = (len(self._ready_at) - needed) * shrinks
        self._unneeded_since = (self._unneeded_since + [now] * unneeded)[:unneeded]
        while self._next_removal <= now:
            del self._unneeded_since[0], self._ready_at[-1]

    @property
    def _next_removal(self) -> float:
        since = self._unneeded_since[0] if self._unneeded_since else inf
        return max(since, self._added_at) + _SCALE_DOWN_AFTER


@dataclass(eq=False)
class AwaitedNode:
    """One that the pods which wait now are to get."""

    room: dict[str, int]
    pods: int = 0


class PoolModel:
    def __init__(self, requests: Resources) -> None:
        self.node = NodeInfo(Node("", "", {}, requests))
        """What a new one is like. Until one has been seen, it is as large as a placeholder."""
        self.with_buffer, self.without = NodeCount(), NodeCount()
        self.awaited: list[AwaitedNode] = []
        self._used = self._kept = 0

    def keep(self, least: int, most: int, used: int) -> int:
        """The nodes that have only placeholders, beside those that are `used`.

        No autoscaler drains one that is over half full, although room has come free elsewhere. It
        stays until real pods take it.
        """
        left = self._kept - max(0, used - self._used)
        self._used, self._kept = used, max(least, min(left, most))
        return self._kept

    def extra(self, now: float) -> int:
        return max(0, self.with_buffer.ready(now) - self.without.ready(now))

    def place_for(self, requests: Resources) -> int:
        """The index of the first awaited node with room, which may be one more than there are."""
        indexes = range(len(self.awaited))[-_OPEN_NODES:]
        fitting = (at for at in indexes if not insufficient(requests, self.awaited[at].room))
        return next(fitting, len(self.awaited))

    def add(self, requests: Resources) -> AwaitedNode:
        if (index := self.place_for(requests)) == len(self.awaited):
            self.awaited.append(AwaitedNode(dict(self.node.capacity)))
        accumulate((node := self.awaited[index]).room, requests, -1)
        node.pods += 1
        return node

    def remove(self, requests: Resources, node: AwaitedNode) -> None:
        accumulate(node.room, requests)
        node.pods -= 1
        if not node.pods:
            self.awaited.remove(node)
