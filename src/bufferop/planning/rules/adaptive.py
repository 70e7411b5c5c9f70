"""The `adaptive` strategy: the size that the buffer's own history calls for."""

from dataclasses import dataclass, replace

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
        return replace(bounded(*self.estimate, floor=self.floor, cap=self.cap), is_forecast=True)
