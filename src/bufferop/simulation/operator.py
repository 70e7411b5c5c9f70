"""The operator on virtual time: its own planner and learner, woken as its controller wakes them."""

from dataclasses import replace
from datetime import UTC, datetime
from math import ceil, inf

from bufferop.adaptive.history import STEP
from bufferop.adaptive.shaper import REVIEW_EVERY
from bufferop.adaptive.starts import Start
from bufferop.api.config import BufferConfig
from bufferop.api.status import Status
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod
from bufferop.planning.key import HOLD_ANCHORS
from bufferop.planning.memory import Memory
from bufferop.planning.plan import plan
from bufferop.planning.policy import Policy
from bufferop.simulation.cluster import VirtualCluster


class VirtualOperator:
    def __init__(self, config: BufferConfig, cluster: VirtualCluster) -> None:
        self.next_event = cluster.now
        config = replace(config, spec=config.spec and config.spec.with_real_pods())
        self._cluster = cluster
        self._memory = Memory(config, Status(), cluster.snapshot, Policy())
        groups = self._memory.refreshed(datetime.fromtimestamp(cluster.now, UTC)).groups
        self._follows_nodes = HOLD_ANCHORS in groups or any(
            each.variant.section for each in groups.values()
        )
        self._learns_shapes = bool(config.spec and config.spec.learns_shapes)
        self._learners = self._memory.learners
        self._must_plan_at = self._next_review = cluster.now
        self._load: list[object] = []
        self._figures: list[int] = []
        self._load_changed = False

    @property
    def status(self) -> Status:
        """Without the parts that only a report fills in."""
        return self._memory.status

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        self._load_changed = True
        if self._follows_nodes:
            self._must_plan_at = self._cluster.now
        for learner in self._learners:
            learner.node_changed(old, new, self._cluster.now)

    def pod_changed(self, old: FullPod | None, new: FullPod | None, start: Start | None) -> None:
        self._load_changed = True
        if new is None and old is not None and old.is_placeholder:
            self._must_plan_at = self._cluster.now
        self._memory.room_use.pod_changed(old, new)
        self._memory.pod_changed(old, new, start, self._cluster.now)

    def reconcile(self) -> bool:
        """Plan if there is a reason to, and return whether pods were created or deleted."""
        cluster, memory = self._cluster, self._memory
        if not (self._load_changed or cluster.now >= self.next_event):
            return False
        now, wrote = datetime.fromtimestamp(cluster.now, UTC), False
        if self._learns_shapes and cluster.now >= self._next_review:
            before = memory.groups
            self._load_changed |= memory.refreshed(now).groups is not before
            self._next_review = cluster.now + REVIEW_EVERY * bool(memory.status.adaptive)
        if memory.accounts.are_kept and (self._load_changed or cluster.now >= memory.accounts.due):
            was_spent = memory.status.is_budget_spent
            for _ in memory.keep_accounts(now):
                pass
            self._load_changed |= memory.status.is_budget_spent != was_spent
        # Most checks find that only the time has passed, and these figures show that cheaply.
        figures = self._learners.figures(memory.status, cluster.now)
        if self._load_changed or cluster.now >= self._must_plan_at or figures != self._figures:
            load = memory.fingerprint(now)
            wrote = (load != self._load or cluster.now >= self._must_plan_at) and self._plan(now)
            self._load, self._figures = load, figures
        self._load_changed, self.next_event = False, min(self._must_plan_at, memory.accounts.due)
        # An adaptive size moves in steps of time, so it is checked although nothing happens.
        if self._learners.histories:
            due = cluster.now + memory.config.control.reconcile_interval
            self.next_event = min(self.next_event, ceil(due / STEP) * STEP)
        return wrote

    def _plan(self, now: datetime) -> bool:
        cluster, memory = self._cluster, self._memory
        memory.remember(planned := plan(memory.refreshed(now).inputs(now)))
        cluster.apply(planned)
        change = planned.next_change
        self._must_plan_at = max(change.timestamp(), cluster.now + 0.001) if change else inf
        return planned.has_writes
