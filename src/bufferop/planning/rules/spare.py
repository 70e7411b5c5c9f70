"""Spare nodes: a number of them, or a percentage of the busy ones."""

from dataclasses import dataclass

from bufferop.api.node_buffer import Count
from bufferop.cluster.scope import Scope
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.rules.size import Size, bounded, divide_rounding_up


@dataclass(frozen=True)
class SpareNodes:
    count: Count | None
    """None for a group that only schedules give a count."""
    scope: Scope
    cap: int

    @property
    def follows_load(self) -> bool:
        return self.count is not None and self.count.type == "percentage"

    @property
    def follows_scope(self) -> bool:
        return self.follows_load

    def size(self, snapshot: Snapshot) -> Size:
        if self.count is None:
            return Size(0, "No window with a count is open.")
        value = self.count.value
        if value == 0:
            return Size(0, "A count of 0 gives no anchors; nodeBuffer.hold keeps existing nodes.")
        if self.count.type == "absolute":
            return Size(value, f"Fixed at a count of {value}.")
        totals = snapshot.totals(self.scope)
        # A stray pod on a spare node must not buy another spare for the next one to land on.
        busy = totals.busy - totals.shared
        figure = divide_rounding_up(busy * value, 100)
        arithmetic = f"{value}% of {busy} busy nodes rounds up to {figure}"
        return bounded(figure, arithmetic, floor=0, cap=self.cap)
