"""Whether one node has a config's images, and when it is next asked to pull them.

A node that lists them all is warm, and is never asked. Otherwise a pull pod's outcome is the
answer, and since the kubelet may collect an unused image at any time, it is asked for again.

Each pull pod restarts Karpenter's `consolidateAfter` on its node, and one that takes room restarts
Cluster Autoscaler's unneeded time. Such a node is asked again only if there is a sign that it is
cold, and the pauses between its pods double without end, so that they outgrow any such setting.
"""

from collections.abc import Collection
from math import inf

from bufferop.cluster.images import full_name
from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.node import DISK_PRESSURE_TAINT, Node
from bufferop.planning.inputs import PullResult
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic

_LONGEST_WAIT = 1800.0
# By then a kubelet lists an image that it has pulled, if it ever will.
_LISTED_WITHIN = 120.0
# Images that are collected again sooner than this after their pull do not fit the node.
_KEPT_FOR = 3600.0

_DO_NOT_STAY = (
    "The kubelet keeps removing the images. Give the node a larger disk, pull fewer images, or"
    " raise its imageMaximumGCAge."
)


class NodePulls:
    def __init__(self, images: tuple[str, ...]) -> None:
        self.result: PullResult | None = None
        """None while the node is cold, and nothing has failed."""
        self._due = -inf
        self._images = images
        self._names = frozenset(map(full_name, images))
        self._listed: frozenset[str] = frozenset()
        self._warm_since = -inf
        self._was_collected = False
        self._failures = Backoff(10, _LONGEST_WAIT)
        self._rechecks = Backoff(_LISTED_WITHIN, _LONGEST_WAIT)
        # Each round may fill the disk, and a node under disk pressure takes no real pod.
        self._collections = Backoff(_LONGEST_WAIT, 6 * 3600)
        self._pods_delay_removal = False
        self._pauses = Backoff(10, inf)

    @property
    def due(self) -> float:
        if not self._pods_delay_removal:
            return self._due
        return inf if self._is_warm else max(self._due, self._pauses.ready_at)

    def attempt(self) -> None:
        """Until it succeeds an attempt counts as failed, so one whose pod vanishes backs off."""
        self._due = monotonic() + self._failures.fail()

    def creating(self, *, takes_room: bool) -> None:
        self._pods_delay_removal |= takes_room
        self._pauses.fail()

    def failed(self, why: str) -> None:
        if self._due == -inf:
            self.attempt()
        if self._listed != self._names:
            self.result = PullResult(self._images, why)

    def pulled(self) -> None:
        if not self._is_warm:
            self._warm_since = monotonic()
            self._rechecks.reset()
        self.result = PullResult(self._images, "")
        self._failures.reset()
        self._due = inf if self._listed == self._names else monotonic() + self._rechecks.fail()

    def observe(self, node: Node, listed: Collection[str]) -> None:
        self._pods_delay_removal |= NODE_POOL_LABEL in node.labels
        before, self._listed = self._listed, self._names.intersection(listed)
        # Under disk pressure the kubelet removes every unused image, listed or not.
        is_full = any(taint.key == DISK_PRESSURE_TAINT for taint in node.pressure)
        if self._listed == self._names:
            self.pulled()
        elif self._is_warm and (before - self._listed or is_full):
            self._collected()

    @property
    def _is_warm(self) -> bool:
        return self.result is not None and not self.result.failure

    def _collected(self) -> None:
        if self._was_collected and monotonic() < self._warm_since + _KEPT_FOR:
            self.result = PullResult(self._images, _DO_NOT_STAY)
            self._due = monotonic() + self._collections.fail()
        else:
            self.result, self._due = None, -inf
            self._collections.reset()
        self._was_collected = True
