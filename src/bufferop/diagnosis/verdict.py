"""The question and the answer. As JSON a verdict is stored in Events, so its fields are public."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import timedelta
from typing import Any, Literal, NamedTuple, Self, get_args

from msgspec import Struct

from bufferop.cluster.pod import Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload_kind import WorkloadKey

Reason = Literal[
    "BufferExhausted", "Topology", "LargerThanBuffer", "CannotPreempt", "NoBuffer", "Other"
]
REASONS: tuple[Reason, ...] = get_args(Reason)
"""From the buffer that came closest to starting the pod, to the one that was furthest from it."""

BURST_WINDOW = timedelta(seconds=20)
"""Replicas that were created within this time of each other are taken for one burst."""


class Fix(Struct, frozen=True, rename="camel"):
    message: str
    config: str | None = None
    """The namespace/name of the config to change or to create."""
    spec: dict[str, Any] | None = None
    """A JSON merge patch for its spec. For a new config, the whole spec."""
    is_new: bool = False


class Verdict(Struct, frozen=True):
    reason: Reason
    config: str | None
    """The namespace/name of the config that came closest."""
    cause: str
    fix: Fix


class Announcement(Struct, frozen=True):
    verdict: Verdict
    pods: list[str]
    """The names of those that it is about, in the Event's namespace."""


class Waiting(NamedTuple):
    """Replicas that wait together, and so have one verdict."""

    pod: Pod
    pods: int = 1
    started: int = 0
    """The others of their burst, which found room."""
    workload: WorkloadKey | None = None

    @property
    def burst(self) -> int:
        return self.pods + self.started

    @classmethod
    def among(cls, pods: Sequence[Pod], bound: Iterable[Pod], snapshot: Snapshot) -> Self:
        pod = min(pods, key=lambda each: (each.created, each.name))
        replica = replica_key(pod)
        started = sum(
            each.owner == pod.owner
            and abs(each.created - pod.created) <= BURST_WINDOW
            and replica_key(each) == replica
            for each in bound
        )
        kind = "Deployment" if pod.owner_kind == "ReplicaSet" else pod.owner_kind
        key = kind, pod.namespace, pod.owner
        return cls(pod, len(pods), started, key if key in snapshot.workloads else None)


def replica_key(pod: Pod) -> Hashable:
    """Equal for replicas. Labels are left out, since each pod of a StatefulSet has its own."""
    requests = tuple(pod.requests.items())
    return pod.namespace, pod.owner_kind, pod.owner, pod.priority, pod.placement, requests
