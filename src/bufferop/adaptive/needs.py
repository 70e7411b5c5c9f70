"""A pod's *need* is the buffer that would have had room for it. No need depends on the buffer.

Nodes follow the requests: one comes a node's time after they rise, and goes ten minutes after they
fall. So the need is how far all requests, its own included, are above their peak in the ten minutes
that ended a node's time ago. It is 0 for a pod that takes the room which another has just left.
"""

from math import ceil

_SLOT = 5.0
# Cluster Autoscaler's default for how long it keeps a node that is not needed.
_ROOM_STAYS = 600.0
# Pods are told of when they start, which may be long after they came.
_KEPT_SLOTS = 1000


class Rises:
    """Sizes are in buffer pods. Changes may be told out of order."""

    def __init__(self) -> None:
        self._changes: dict[int, float] = {}

    def came(self, size: float, time: float, window: float) -> float:
        """Return the pod's need."""
        slot, changes = self._change(size, time), self._changes
        ordered = slot - ceil(window / _SLOT) - 2
        need = rise = sum(changes.get(each, 0) for each in range(slot, ordered, -1))
        for earlier in range(ordered, ordered - round(_ROOM_STAYS / _SLOT), -1):
            if change := changes.get(earlier):
                rise += change
                need = min(need, rise)
        return max(0, round(need, 6))

    def went(self, size: float, time: float) -> None:
        self._change(-size, time)

    def _change(self, size: float, time: float) -> int:
        slot = int(time // _SLOT)
        if len(self._changes) > 2 * _KEPT_SLOTS:
            self._changes = {k: v for k, v in self._changes.items() if 0 <= slot - k < _KEPT_SLOTS}
        self._changes[slot] = self._changes.get(slot, 0) + size
        return slot
