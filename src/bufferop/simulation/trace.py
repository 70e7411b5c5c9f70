"""A trace: the pods that came and went in a cluster."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from bufferop.cluster.quantity import Resources

GPU = "nvidia.com/gpu"
A_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
"""When a trace starts that does not say."""
CONSTRAINTS = (
    "nodeSelector",
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
    "topologySpread",
    "hostPorts",
    "volumeClaims",
    "resourceClaims",
    "extendedResources",
    "schedulerName",
    "preemptionPolicy",
)
"""What decides where or when a pod starts, and a replay leaves out. Traces store these words."""


class TracePod(NamedTuple):
    created: float | None
    """Seconds from the start. None for a pod that was there then."""
    deleted: float | None
    """None for a pod that outlived the trace."""
    requests: Resources
    constraints: tuple[str, ...] = ()
    """Those of CONSTRAINTS that it has."""
    pool: str = ""
    """The node pool that it ran in, if the trace says."""
    name: str = ""
    """As namespace/name, or the name alone."""


@dataclass(frozen=True)
class Trace:
    pods: list[TracePod]
    start: datetime = A_MONDAY
    ignored_columns: tuple[str, ...] = ()
    marks_constraints: bool = False
    """If not, its pods may have any."""

    @cached_property
    def length(self) -> float:
        return max((pod.deleted or pod.created or 0 for pod in self.pods), default=0)
