"""Which starts would have waited without a buffer, and the one config that each is credited to.

A start is saved if it is instant, takes room that a buffer held, and other free room would not have
done. For a pod that the scheduler refused, that is known. For the others the free room is counted:
if 20 pods come, a spare node takes 16 and gaps hold 4, then 16 are saved, in whichever order.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from math import inf

from bufferop.adaptive.starts import Start
from bufferop.cluster.pod import Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.controllers.starts.held_room import HELD_SECONDS, HeldRoom
from bufferop.runtime.backoff import TokenBucket
from bufferop.runtime.clock import monotonic
from bufferop.scheduling.filters import conflict, fits
from bufferop.scheduling.resources import count_fitting, insufficient

# A count visits the nodes, so one serves for a whole burst, and few are made in a second.
_COUNT_LASTS = 5.0
_COUNTS_PER_SECOND = 1.0
_COUNTS_AT_ONCE = 10
# A count stops at this many pods beyond those that have started in held room.
_ENOUGH = 200


@dataclass
class _Gaps:
    """The free room for pods of one kind, as it would be without any buffer."""

    until: float
    counted_at: float = -inf
    left: int = 0
    lenders: list[str] = field(default_factory=list)
    """For each pod that took held room although a gap was left, the config that held it."""


class SavedStarts:
    def __init__(self, snapshot: Snapshot, room: HeldRoom) -> None:
        self._snapshot = snapshot
        self._room = room
        self._gaps: dict[Hashable, _Gaps] = {}
        self._counts = TokenBucket(_COUNTS_PER_SECOND, _COUNTS_AT_ONCE)

    def saved_by(self, start: Start, *, was_refused: bool) -> str | None:
        """The UID of the config that saved it. The snapshot must show the pod as bound."""
        pod = start.pod
        owner = self._room.taken_by(pod, self._snapshot.info(pod.node), was_refused=was_refused)
        if start.waited:
            return None
        if owner is not None and was_refused:
            return owner
        if (gaps := self._gaps_for(pod, in_held_room=owner is not None)) is None:
            return None
        if gaps.left > 0:
            gaps.left -= 1
            gaps.lenders += [owner] if owner else []
            return None
        # Without the buffer, a pod that came before would have filled the gap that this one found.
        return owner or (gaps.lenders.pop() if gaps.lenders else None)

    def _gaps_for(self, pod: Pod, *, in_held_room: bool) -> _Gaps | None:
        """As they were before this pod. None if they do not matter, or cannot be counted now."""
        if not (in_held_room or self._gaps):
            return None
        now, key = monotonic(), (pod.placement, tuple(pod.requests.items()))
        while self._gaps and self._gaps[oldest := next(iter(self._gaps))].until <= now:
            del self._gaps[oldest]
        gaps = self._gaps.get(key) or _Gaps(now + HELD_SECONDS)
        if not (in_held_room or gaps.lenders):
            return None
        if now >= gaps.counted_at + _COUNT_LASTS:
            if not self._counts.take(1):
                return None
            found = self._count(pod, len(gaps.lenders) + _ENOUGH) + (not in_held_room)
            gaps.left, gaps.counted_at = found - len(gaps.lenders), now
            self._gaps[key] = gaps
        return gaps

    def _count(self, pod: Pod, enough: int) -> int:
        found, one_each = 0, conflict(pod, pod)
        for name in self._snapshot.nodes:
            info = self._snapshot.info(name)
            if insufficient(pod.requests, info.free) or not fits(pod, info):
                continue
            fitting = count_fitting(pod.requests, [self._room.unheld(info)])
            found += min(1, fitting) if one_each else fitting
            if found >= enough:
                break
        return found
