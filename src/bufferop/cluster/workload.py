"""Workloads, and the quotas, budgets and priority classes that cover placeholders too."""

from datetime import datetime

from msgspec import Struct

from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import CPU, MEMORY, Resources
from bufferop.cluster.selectors import Selector, matches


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

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.namespace, self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class Quota(Struct, frozen=True):
    namespace: str
    name: str
    resources: frozenset[str]
    """What it limits, by the names that pods request them under."""
    scopes: Selector
    """Keyed by the scope's name, such as PriorityClass."""

    def covers(self, priority_class: str, requests: Resources) -> bool:
        """Whether its scopes take in such a pod."""
        quality = "NotBestEffort" if requests.get(CPU) or requests.get(MEMORY) else "BestEffort"
        traits = {"PriorityClass": priority_class} if priority_class else {}
        return matches(self.scopes, traits | {"NotTerminating": "", quality: ""})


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
