"""When a config counts `roomForPods`, which visits every node in scope.

It counts once in each `reconcileInterval`, and soon after a burst: when its running placeholders
change, or when a rough figure for the room has moved by a pod and by 2%. A cluster in which that
is always so must not cost a count and a status write for every config every second, so counts for
the rough figure come out of one budget.
"""

import random
from collections.abc import Sequence
from math import inf

from bufferop.api.spec import Control
from bufferop.api.status import Status
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.group import Groups
from bufferop.runtime.backoff import TokenBucket
from bufferop.runtime.clock import monotonic

_SHORTEST_PAUSE = 1.0
_CLOSE_ENOUGH = 0.1
_NOTICEABLE = 0.02


def shared_budget() -> TokenBucket:
    return TokenBucket(rate=3, burst=30)


class RoomTimer:
    def __init__(self, snapshot: Snapshot, budget: TokenBucket) -> None:
        self._snapshot, self._budget = snapshot, budget
        self._counted_at = self._due_at = -inf
        self._rough: Sequence[int] = ()
        self._ready = 0

    @property
    def remaining(self) -> float:
        return self._due_at - monotonic()

    def reset(self) -> None:
        self._due_at = -inf

    def notice(self, groups: Groups, status: Status) -> bool:
        """Bring the next count forward if these call for that, and return whether they did."""
        soon = max(monotonic(), self._counted_at + _SHORTEST_PAUSE)
        room = status.statistics.room_for_pods if status.statistics else None
        if self._due_at <= soon or room is None:
            return False
        moves = (abs(a - b) for a, b in zip(self._figures(groups), self._rough, strict=False))
        has_moved = max(moves, default=0) >= max(1, _NOTICEABLE * room)
        if _ready(status) != self._ready or (has_moved and self._budget.take(1)):
            self._due_at = soon
        return self._due_at == soon

    def count(self, groups: Groups, status: Status, control: Control) -> bool:
        """Whether to count now. The caller must, if so."""
        self.notice(groups, status)
        if is_due := self.remaining < _CLOSE_ENOUGH:
            self._counted_at, self._rough = monotonic(), self._figures(groups)
            # Jittered, or configs that were first seen together would all count together for ever.
            self._due_at = monotonic() + control.reconcile_interval * random.uniform(0.8, 1.0)
            self._ready = _ready(status)
        return is_due

    def _figures(self, groups: Groups) -> list[int]:
        """They move with the room, and cost the same however many nodes there are."""
        return [
            self._snapshot.totals(group.template.scope).available(name) // amount
            for group in groups.values()
            for name, amount in group.template.requests.items()
            if group.key.is_buffer and amount
        ]


def _ready(status: Status) -> int:
    return sum(group.ready for group in status.groups)
