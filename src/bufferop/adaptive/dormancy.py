"""Telling a pool that was deleted from one that has scaled to zero.

They look alike until a buffer pod asks for a node. If none comes for hours, and no real pod waits
for one either, the shape is *dormant*. Otherwise its pods would be Pending for weeks.
"""

from collections.abc import Collection, Mapping

from bufferop.adaptive.demand import Demand
from bufferop.adaptive.forecast import HOUR
from bufferop.adaptive.shapes import devices_of, holdable
from bufferop.cluster.scope import Scope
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
        """`pools` has the scope and the number of pods of each shape whose pool was learned."""
        before, self._asked_at = self._asked_at, {}
        for demand in demands:
            scope, pods = pools.get(demand.number, (None, 0))
            devices = devices_of(demand.shape)
            if scope is None or self._has_a_node(scope, devices) or self._is_awaited(demand):
                demand.is_dormant = False
            elif pods:
                since = self._asked_at[demand.number] = before.get(demand.number, now)
                demand.is_dormant |= now - since >= _GIVEN_UP_AFTER

    def _has_a_node(self, scope: Scope, devices: Collection[str]) -> bool:
        totals = self._snapshot.totals(scope)
        return bool(totals.nodes) and all(map(totals.allocatable.get, devices))

    def _is_awaited(self, demand: Demand) -> bool:
        """By a real pod that has no node to go to, and may mean this pool in other words."""
        devices, labels = devices_of(demand.shape), dict(demand.place.node_selector)
        waiting = self._snapshot.unschedulable.values()
        scopes = {pod.scope for pod in waiting if devices_of(holdable(pod.requests)) == devices}
        return any(
            all(each.holds_for(labels) for each in scope.selector if each.key in labels)
            and not self._has_a_node(scope, devices)
            for scope in scopes
        )
