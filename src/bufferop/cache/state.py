"""A cluster as a read-only command finds it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from bufferop.api.config import BufferConfig
from bufferop.api.status import Status
from bufferop.cache.visibility import Visibility
from bufferop.cache.workload_kinds import NO_RIGHT
from bufferop.cluster.karpenter import NODE_POOL_LABEL
from bufferop.cluster.pod import Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload_kind import WATCHED_KINDS
from bufferop.diagnosis.buffer import Buffer, buffers_of
from bufferop.planning.finding import Finding, Reason
from bufferop.planning.inputs import Inputs, ScaleUpEvent
from bufferop.planning.memory import Memory
from bufferop.planning.plan import plan
from bufferop.planning.policy import Policy
from bufferop.planning.reasons import Degraded, Valid
from bufferop.planning.sizing.caps import caps_of, seniority
from bufferop.planning.sizing.demand import demand_counters
from bufferop.planning.templates.harm import FOUND_BY_DRY_RUN
from bufferop.status.conditions import findings_in


class Installed(NamedTuple):
    config: BufferConfig
    status: Status
    """As the operator last stored it."""

    @property
    def is_observed(self) -> bool:
        return self.status.observed_generation == self.config.generation

    def stored(self, *reasons: Reason) -> list[Finding]:
        """The findings of its conditions, for those that only the operator can make."""
        found = findings_in(self.status) if self.is_observed else ()
        return [each for each in found if each.reason in reasons]


@dataclass(frozen=True)
class ClusterState:
    snapshot: Snapshot
    installed: Mapping[tuple[str, str], Installed] = field(default_factory=dict)
    """By namespace and name."""
    pods: Collection[Pod] = ()
    policy: Policy = field(default_factory=Policy)
    has_crd: bool = True
    scale_up_events: Mapping[str, ScaleUpEvent] | None = None
    backend_problem: str | None = None
    """Why CapacityBuffers cannot be read, and what to do."""
    visibility: Visibility = field(default_factory=Visibility)

    def rights_to_plan(self, config: BufferConfig) -> list[str]:
        """Those that are missing to plan it as the operator does."""
        return self.visibility.lacks(*self.visibility.required) + self.rights_to_node_pools(config)

    def rights_to_node_pools(self, config: BufferConfig) -> list[str]:
        """Karpenter's settings bear only on anchors."""
        if not (config.spec and config.spec.anchors):
            return []
        rights, nodes = self.visibility.lacks("nodepools"), self.snapshot.nodes.values()
        return rights if rights and any(NODE_POOL_LABEL in each.labels for each in nodes) else []

    def rights_to_workload(self, config: BufferConfig) -> list[str]:
        """Those that are missing to see the workload that it names, and that one's pods."""
        if self.visibility.is_whole or (key := config.workload_key) is None:
            return []
        kind, namespace, _ = key
        if kind in WATCHED_KINDS:
            return self.visibility.lacks("pods", f"{kind.lower()}s", namespace=namespace)
        if self.snapshot.unreadable_workloads.get(key, "").startswith(NO_RIGHT):
            return [f"list the kind {kind} and get its scale in namespace {namespace}"]
        return self.visibility.lacks("pods", namespace=namespace)

    def memories(self, now: datetime) -> dict[tuple[str, str], Memory]:
        return {key: self.memory(*each, now) for key, each in self.installed.items()}

    def memory(self, config: BufferConfig, status: Status, now: datetime) -> Memory:
        return Memory(config, status, self.snapshot, self.policy).refreshed(now)

    def buffers(self, now: datetime) -> list[Buffer]:
        return [
            buffer
            for each in self.memories(now).values()
            for buffer in buffers_of(each.config, each.status, each.groups, self.snapshot)
        ]

    def inputs(self, memory: Memory, among: Collection[Memory], now: datetime) -> Inputs:
        """What the operator would plan one config from, beside the others."""
        config, known = memory.config, []
        found = self.installed.get((config.namespace, config.name))
        if found is not None and found.config.generation == config.generation:
            known = found.stored(*FOUND_BY_DRY_RUN, Valid.WorkloadUnreadable, *Degraded)
        return memory.inputs(
            now,
            claims=[each.claim for each in among],
            demand_counters=demand_counters(((e.config, e.groups) for e in among), self.policy),
            scale_up_events=self.scale_up_events,
            known=known,
        )

    def share_out(self, memories: Collection[Memory], now: datetime) -> None:
        """Find the claims that they come to under the operator's caps. The second round has heard
        of every config that is invalid."""
        oldest_first = sorted(memories, key=lambda each: seniority(each.config))
        for each in oldest_first * 2 if caps_of(self.policy) else ():
            each.claim = plan(self.inputs(each, memories, now)).claim
