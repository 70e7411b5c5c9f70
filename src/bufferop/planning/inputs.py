"""All that a plan depends on. `Memory.inputs` builds it, for the operator and for the commands."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from bufferop.adaptive.history import History
from bufferop.api.config import BufferConfig
from bufferop.api.status import GroupStatus, Status
from bufferop.cluster.pod import FullPod
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.finding import Finding
from bufferop.planning.groups.group import Groups
from bufferop.planning.groups.node_sets import NodeSets
from bufferop.planning.key import GroupKey
from bufferop.planning.policy import Policy
from bufferop.planning.sizing.caps import Claim
from bufferop.planning.sizing.demand import DemandCounters


class ScaleUpEvent(NamedTuple):
    """What an autoscaler last said about a Pending pod."""

    adds_a_node: bool
    message: str
    ordered_at: datetime | None = None
    """When Cluster Autoscaler ordered nodes for the pod, if that is what it said."""


class PullResult(NamedTuple):
    """How the last attempt to pull images onto a node ended."""

    images: tuple[str, ...]
    failure: str
    """A sentence, or empty if the node has them all."""


@dataclass(frozen=True)
class Inputs:
    """The defaults are for a snapshot that is current, with no write of ours under way."""

    config: BufferConfig
    policy: Policy
    snapshot: Snapshot
    now: datetime
    previous: Status
    groups: Groups
    node_sets: NodeSets
    histories: Mapping[GroupKey, History]
    would_hold: Mapping[GroupKey, int]
    """The targets that a config which only observes would have."""

    claims: Collection[Claim] = ()
    """Of all configs on the operator's caps."""
    stale: bool = False
    """The snapshot may be behind the cluster, or a dry run is awaited. Nothing shrinks then."""
    created: Collection[FullPod] = ()
    """Pods that we created and the snapshot does not show yet."""
    deleted: Collection[str] = ()
    """UIDs of pods that we deleted and the snapshot still shows."""
    vacated: Collection[FullPod] = ()
    """Pods that give way to real ones. They go, and their places stay empty."""
    unchecked: Collection[str] = ()
    """Hashes of the templates that have passed no dry run since the last edit."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """By the template's hash, why its pods cannot be created, as a sentence."""
    delete_refusals: Mapping[str, str] = field(default_factory=dict)
    """By the pod's UID, why it could not be deleted, as a sentence."""
    known: Collection[Finding] = ()
    """What no plan can find: a controller that fails or, for a command, what a dry run showed."""

    # The rest is for the status alone.
    backend_problem: str | None = None
    """Why CapacityBuffers cannot be written, and what to do."""
    demand_counters: DemandCounters = field(default_factory=dict)
    scale_up_events: Mapping[str, ScaleUpEvent] | None = None
    """By the pod's UID, which may be another's pod. None if nobody has looked."""
    pulls: Mapping[str, PullResult] | None = None
    """By the node's UID. Without it, the last status's counts stand."""
    count_room: bool = True
    """Counting visits every node in scope. Without it, the last figure stands."""

    @cached_property
    def previous_groups(self) -> Mapping[GroupKey, GroupStatus]:
        return {GroupKey.of(group): group for group in self.previous.groups}
