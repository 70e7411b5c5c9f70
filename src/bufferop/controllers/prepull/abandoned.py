"""The nodes that may still be pulling for a pod that was deleted.

Deleting a pod does not stop its pull, so such a node keeps its place under `maxConcurrent`.
"""

from collections.abc import Collection, Iterable, Mapping

from bufferop.cluster.images import full_name
from bufferop.runtime.clock import monotonic

# Nothing shows the end of a pull that fails, or whose image the node does not list.
_ASSUMED_DONE_AFTER = 300.0


class AbandonedPulls:
    def __init__(self) -> None:
        self.nodes: dict[str, tuple[frozenset[str], float]] = {}
        """By the node's UID: the images, and until when it counts."""

    def add(self, node_uid: str, images: Iterable[str]) -> None:
        pull = frozenset(map(full_name, images)), monotonic() + _ASSUMED_DONE_AFTER
        self.nodes.setdefault(node_uid, pull)

    def outcome_seen(self, node_uid: str) -> None:
        """A kubelet pulls in order, so the outcome of a later pod is the end of the earlier."""
        self.nodes.pop(node_uid, None)

    def expire(self, existing: Collection[str], listed: Mapping[str, Collection[str]]) -> None:
        self.nodes = {
            uid: (images, until)
            for uid, (images, until) in self.nodes.items()
            if uid in existing and monotonic() < until and not images.issubset(listed.get(uid, ()))
        }
