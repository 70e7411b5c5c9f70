"""The controller of BufferConfigs: which of them an event concerns, and what they owe each other.

A handler costs the same however many configs there are. It queues the owner of a placeholder, or
asks for a sweep.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from bufferop.adaptive.starts import Start
from bufferop.cache.configs import StoredConfig
from bufferop.cache.named_workloads import NamedWorkloads
from bufferop.cluster.capacity_buffer import CapacityBuffer, PodTemplate
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Pod
from bufferop.controllers.bufferconfig.reconciler import PROGRESS_DELAY, Reconciler
from bufferop.controllers.bufferconfig.room_timer import shared_budget
from bufferop.controllers.bufferconfig.sweeper import Sweeper
from bufferop.controllers.controller import Controller
from bufferop.controllers.result import Result
from bufferop.controllers.shared import Planned, Shared
from bufferop.planning.memory import Memory
from bufferop.planning.sizing.caps import caps_of
from bufferop.planning.sizing.demand import DemandCounters, demand_counters
from bufferop.planning.sizing.room_use import RoomUse
from bufferop.runtime.published import Publisher
from bufferop.runtime.turns import give_way
from bufferop.runtime.watchdog import Watchdog
from bufferop.telemetry.traces import Traces

# A status costs a whole plan, so the results of pulls are reported together.
_PULLS_DELAY = 3.0
# 500 deletes in batches of 32, each batch taking its full timeout, and as much to spare.
_LONGEST_RECONCILE = 1800.0

_log = structlog.get_logger()


class BufferConfigController(Controller[str]):
    """Its keys are the UIDs of configs."""

    name = "bufferconfig"

    def __init__(
        self,
        shared: Shared,
        planned: Publisher[Planned],
        traces: Traces,
        watchdog: Watchdog,
        *,
        dry_run: bool,
    ) -> None:
        super().__init__(shared)
        self._planned, self._traces, self._watchdog = planned, traces, watchdog
        self._dry_run = dry_run
        self._reconcilers: dict[str, Reconciler] = {}
        self._sweeper = Sweeper(shared, self._reconcilers, self.queue.add)
        self._workloads = NamedWorkloads(
            shared.client, shared.cache, shared.policy, watchdog, self.tasks, self.queue.add
        )
        self._room_budget = shared_budget()
        self._blocked: set[str] = set()
        """Those that wait for others' pods to go, or for the cache to catch up."""
        self._listeners: dict[str, Memory] = {}
        """Of the configs that learn, or keep accounts."""
        self._room_uses: dict[str, RoomUse] = {}
        self._demand_counters: DemandCounters = {}

    async def start(self) -> None:
        shared, cache = self.shared, self.shared.cache
        self.watch(cache.configs.handlers, self._config_changed)
        self.watch(cache.start_handlers, self._pod_changed)
        self.watch(cache.pods.handlers, self._count_use)
        self.watch(cache.nodes.handlers, self._node_changed)
        self.watch(cache.capacity_buffers.handlers, self._capacity_changed)
        self.watch(cache.pod_templates.handlers, self._capacity_changed)
        self.watch(cache.fresh_handlers, self._unblock)
        for victims in shared.victims:
            self.watch(victims.handlers, self.queue.add)
        self.watch(shared.pulls.handlers, lambda uid: self.queue.add_after(uid, _PULLS_DELAY))
        self.tasks.create_task(self._sweeper.run())
        # No config is planned before all are known, as each has a claim on the caps.
        for uid in list(cache.configs.store):
            await give_way()
            self._config_changed(None, cache.configs.store.get(uid))

    async def reconcile(self, uid: str, result: Result) -> None:
        if (reconciler := self._reconcilers.get(uid)) is None:
            return
        before = reconciler.claim
        with reconciler.reporting_failures(result):
            is_current = not reconciler.is_gone and await reconciler.observe()
            if reconciler.is_gone:
                self._retire(uid, reconciler, result)
            elif is_current:
                self._follow(uid, reconciler.memory)
                self._act(uid, reconciler, result)
        if caps_of(self.shared.policy) and (after := reconciler.claim) != before:
            self._unblock()
            if (after.wanted, after.can_shrink) != (before.wanted, before.can_shrink):
                self._sweeper.all()

    @contextmanager
    def observing(self, uid: str, errors: list[Exception]) -> Iterator[None]:
        if (reconciler := self._reconcilers.get(uid)) is None:
            yield
            return
        config, metrics = reconciler.config, self.shared.metrics
        attributes = {"k8s.namespace.name": config.namespace, "bufferconfig.name": config.name}
        with (
            structlog.contextvars.bound_contextvars(config=str(config)),
            self._traces.root("reconcile", attributes) as span,
            self._watchdog.step(f"reconcile {config}", _LONGEST_RECONCILE),
            metrics.reconcile_duration.time(),
        ):
            yield
            metrics.reconciles.inc()
            metrics.reconcile_errors.inc(bool(errors))
            for error in errors:
                _log.warning("reconcile is incomplete", error=str(error))
                span.fail(str(error))

    def _act(self, uid: str, reconciler: Reconciler, result: Result) -> None:
        others = self._reconcilers.values() if caps_of(self.shared.policy) else ()
        inputs = reconciler.inputs([each.claim for each in others], self._demand_counters)
        planned = (reconciler.log if self._dry_run else reconciler.carry_out)(inputs, result)
        if planned is not None:
            self._publish(uid, planned)
        is_blocked = inputs.stale or (planned and planned.plan.is_capped)
        (self._blocked.add if is_blocked else self._blocked.discard)(uid)

    def _follow(self, uid: str, memory: Memory) -> None:
        self._listeners.pop(uid, None)
        if memory.learners.histories or memory.accounts.are_kept:
            self._listeners[uid] = memory

    def _publish(self, uid: str, new: Planned | None) -> None:
        old = self._planned.by_uid.get(uid)
        self._planned.put(uid, new)
        if old and new and old.config is new.config and old.groups is new.groups:
            return
        if any(e and e.config.spec and e.config.spec.strategy == "auto" for e in (old, new)):
            # The snapshot knows the scopes of a plan, so to compare them visits no node.
            active = [(each.config, each.groups) for each in self._planned.by_uid.values()]
            if (counters := demand_counters(active, self.shared.policy)) != self._demand_counters:
                self._demand_counters = counters
                self._sweeper.all()

    def _retire(self, uid: str, reconciler: Reconciler, result: Result) -> None:
        """Its pods are the garbage collector's. Its creates count for the caps until they end."""
        self._publish(uid, None)
        self._workloads.config_changed(uid, None)
        self._listeners.pop(uid, None)
        self._room_uses.pop(uid, None)
        self._blocked.discard(uid)
        if not reconciler.pods.look_up(result) and uid not in self.shared.cache.configs.store:
            del self._reconcilers[uid]
            self.queue.discard(uid)

    def _config_changed(self, old: StoredConfig | None, new: StoredConfig | None) -> None:
        if (stored := new or old) is None:
            return
        if (reconciler := self._reconcilers.get(uid := stored.uid)) is None:
            reconciler = Reconciler(
                stored, self.shared, self._workloads, self._room_budget, dry_run=self._dry_run
            )
            self._reconcilers[uid] = reconciler
        elif not reconciler.update(new):
            return
        self._workloads.config_changed(uid, None if reconciler.is_gone else reconciler.config)
        if reconciler.config.spec and reconciler.config.spec.uses_room_up:
            self._room_uses[uid] = reconciler.memory.room_use
        self.queue.add(uid)
        self._sweeper.all()

    def _pod_changed(self, old: Pod | None, new: Pod | None, start: Start | None) -> None:
        if isinstance(old, FullPod) or isinstance(new, FullPod):
            self._full_pod_changed(old, new)
        # These need no other event: those are of workload pods that run already.
        if start is not None or new is None or isinstance(new, FullPod):
            for memory in self._listeners.values():
                memory.pod_changed(old, new, start, time.time())

    def _count_use(self, old: Pod | None, new: Pod | None) -> None:
        for uid, each in self._room_uses.items():
            if each.pod_changed(old, new):
                self.queue.add_after(uid, PROGRESS_DELAY)

    def _full_pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        for pod in (each for each in (old, new) if isinstance(each, FullPod)):
            if reconciler := pod.is_placeholder and self._reconcilers.get(pod.owner_uid):
                reconciler.pods.expectations.seen(pod)
                if not _is_live(new):
                    reconciler.pods.retry_refused()
                self.queue.add_after(pod.owner_uid, PROGRESS_DELAY)
        if isinstance(old, FullPod) and old.is_placeholder and not _is_live(new):
            self._unblock()
            if _is_live(old):
                self.queue.add(old.owner_uid)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        for memory in self._listeners.values():
            for learner in memory.learners:
                learner.node_changed(old, new, time.time())

    def _capacity_changed(self, *change: CapacityBuffer | PodTemplate | None) -> None:
        for each in filter(None, change):
            self.queue.add(each.owner_uid)

    def _unblock(self) -> None:
        while self._blocked:
            self.queue.add_after(self._blocked.pop(), PROGRESS_DELAY)


def _is_live(pod: Pod | None) -> bool:
    return isinstance(pod, FullPod) and not (pod.terminating or pod.finished)
