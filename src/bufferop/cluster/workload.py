"""Workloads, and the budgets and priority classes that cover placeholders too."""

from datetime import datetime

from msgspec import Struct

from bufferop.cluster.pod import Pod
from bufferop.cluster.quota import Refused
from bufferop.cluster.selectors import Selector


class Workload(Struct, frozen=True, gc=False):
    kind: str
    namespace: str
    name: str
    replicas: int
    template: Pod
    """A pod as its template says, which admission has not seen. It has no priority."""
    images: tuple[str, ...] = ()
    """Of its template's containers, init containers first."""
    priority_class: str = ""
    is_applied: bool = True
    """False for one that is only planned. The pods that exist then say nothing about it."""
    generation: int = 0
    """It also moves with those parts of the template that only admission reads."""
    selector: Selector = ()
    """From the scale subresource. Without it, pods are found by their owner's name."""
    runs: tuple[str, str] | None = None
    """The schedule and the time zone of a CronJob that is not suspended."""
    refused: Refused | None = None
    pull_secrets: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.namespace, self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class DisruptionBudget(Struct, frozen=True):
    namespace: str
    name: str
    selector: Selector
    allows_evictions: bool


class PriorityClass(Struct, frozen=True):
    name: str
    value: int
    global_default: bool
    created: datetime
    preempts: bool = True
