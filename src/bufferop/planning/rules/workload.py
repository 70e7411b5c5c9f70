"""The `workload` strategy: a percentage of one workload's replicas."""

from dataclasses import dataclass
from operator import floordiv

from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload_kind import CRON_JOB
from bufferop.planning.rules.size import Size, bounded, divide_rounding_up


@dataclass(frozen=True)
class Workload:
    workload: tuple[str, str, str]
    percent: int
    floor: int
    cap: int
    domains: int = 1
    """Each has an equal share, wherever the replicas run now: the next ones may go to any."""
    round_down: bool = False
    follows_load = True
    follows_scope = False

    def size(self, snapshot: Snapshot) -> Size:
        kind, namespace, name = self.workload
        found = snapshot.workloads.get(self.workload)
        replicas = found.replicas if found else 0
        direction, divide = ("down", floordiv) if self.round_down else ("up", divide_rounding_up)
        figure = divide(replicas * self.percent, 100 * self.domains)
        pods = "parallel pods" if kind == CRON_JOB else "replicas"
        shared = f", shared among {self.domains} domains," if self.domains > 1 else ""
        arithmetic = (
            f"{self.percent}% of the {replicas} {pods} of {kind} {namespace}/{name}"
            f"{shared} rounds {direction} to {figure}"
        )
        return bounded(figure, arithmetic, floor=self.floor, cap=self.cap)
