"""The `adaptive` strategy: the size that the buffer's own history calls for."""

from dataclasses import dataclass, replace
from math import inf

from bufferop.adaptive.history import Estimate
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.rules.size import Size, bounded

NO_SHAPE = Estimate(0, "No pod with requests has been seen in scope, so there is no shape yet")


@dataclass(frozen=True)
class Adaptive:
    floor: int
    cap: int
    estimate: Estimate = Estimate(0, "Nothing has been learned")  # noqa: RUF009 (a tuple)
    follows_load = True
    follows_scope = False

    def size(self, snapshot: Snapshot) -> Size:
        figure, arithmetic, bids = self.estimate
        size = bounded(figure, arithmetic, floor=self.floor, cap=self.cap)
        floor = ((self.floor, inf),) if self.floor and bids else ()
        return replace(size, is_forecast=True, bids=floor + bids)
