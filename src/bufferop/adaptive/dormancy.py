"""Telling a pool that was deleted from one that has scaled to zero.

They look alike until a buffer pod asks for a node. If none comes for hours, and no real pod waits
for one either, the shape is *dormant*. Otherwise its pods would be Pending for weeks.
"""

from collections.abc import Mapping

from bufferop.adaptive.demand import Demand
from bufferop.adaptive.forecast import HOUR
from bufferop.cluster.scope import EVERY_NODE, Scope, alternatives
from bufferop.cluster.snapshot import Snapshot

_GIVEN_UP_AFTER = 3 * HOUR


class Dormancy:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._asked_at: dict[int, float] = {}
        """By the shape's number, since when its pods have asked an empty pool for a node."""

    def review(
        self, demands: list[Demand], pools: Mapping[int, tuple[Scope, int]], now: float
    ) -> None:
        """`pools` has the scope and the target of each shape whose placement was learned."""
        before, self._asked_at = self._asked_at, {}
        for demand in (each for each in demands if each.number in pools):
            scope, target = pools[demand.number]
            if self._snapshot.totals(scope).nodes or self._is_awaited(demand):
                demand.is_dormant = False
            elif target:
                since = self._asked_at[demand.number] = before.get(demand.number, now)
                demand.is_dormant |= now - since >= _GIVEN_UP_AFTER

    def _is_awaited(self, demand: Demand) -> bool:
        """By a real pod. Status must not be green beside that."""
        asked = set(demand.place.within(EVERY_NODE).selector)
        scopes = {pod.scope for pod in self._snapshot.unschedulable.values()}
        return any(asked.issubset(each) for scope in scopes for each in alternatives(scope))
