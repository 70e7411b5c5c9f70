"""The event handlers: which configs an event concerns, and how soon.

Handlers do no work of their own, and cost the same however many configs there are: they enqueue
the owner of a placeholder, or raise a flag that a slower loop acts on.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext

from bufferop.api.config import BufferConfig
from bufferop.cache.cluster_cache import ClusterCache
from bufferop.cache.configs import StoredConfig
from bufferop.cluster import well_known
from bufferop.cluster.capacity_buffer import CapacityBuffer, PodTemplate
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.quantity import Resources
from bufferop.cluster.workload import DisruptionBudget, Workload
from bufferop.controller.reconciler import PROGRESS_DELAY, Reconciler
from bufferop.planning.caps import caps_of, seniority, taken_before
from bufferop.planning.context import DemandCounters
from bufferop.planning.key import HOLD_ANCHORS
from bufferop.planning.policy import Policy
from bufferop.planning.questions import counts_demand, demand_counters
from bufferop.runtime.queue import WorkQueue

# Workload pods and nodes change all the time, so their changes are checked at this interval.
_CHURN_DELAY = 1.0
# With many configs, the interval is this many times the CPU time of the last check.
_REST_FACTOR = 50
_LONGEST_REST = 5.0
# Between one config and the next, so that a lost placeholder never queues behind them all.
_SWEEP_PAUSE = 0.005
# DaemonSet pods decide what an anchor must request to fill its node.
_LOAD = (Role.WORKLOAD, Role.DAEMON)


class Handlers:
    def __init__(
        self,
        cache: ClusterCache,
        policy: Policy,
        queue: WorkQueue[str],
        new_reconciler: Callable[[StoredConfig], Reconciler],
    ) -> None:
        self.reconcilers: dict[str, Reconciler] = {}
        """By UID. A config that is being deleted has none: its pods are the garbage collector's."""
        self.config_listeners: list[Callable[[str, BufferConfig | None], None]] = []
        """Each is told the UID and the config after an edit, or None after a deletion."""
        self._snapshot = cache.snapshot
        self._policy = policy
        self._queue = queue
        self._new_reconciler = new_reconciler
        self._demand_counters: DemandCounters | None = None
        self._load_changed = asyncio.Event()
        self._holds_changed = asyncio.Event()
        self._anything_changed = asyncio.Event()
        self._referenced: set[tuple[str, str, str]] | None = None
        cache.configs.handlers.append(self._config_changed)
        cache.pods.handlers.append(self._pod_changed)
        cache.image_listeners.append(self._images_changed)
        cache.budgets.handlers.append(self._budget_changed)
        cache.capacity_buffers.handlers.append(self._capacity_changed)
        cache.pod_templates.handlers.append(self._capacity_changed)
        for informer in cache.workloads:
            informer.handlers.append(self._workload_changed)
        for other in (cache.nodes, cache.classes, cache.device_classes, cache.quotas):
            other.handlers.append(self._something_changed)

    async def run(self) -> None:
        async def sweep(flag: asyncio.Event, concerns: Callable[[Reconciler], bool]) -> None:
            spent = 0.0
            while await flag.wait():
                await asyncio.sleep(min(max(_CHURN_DELAY, _REST_FACTOR * spent), _LONGEST_REST))
                flag.clear()
                started = time.process_time()
                # Each config asks for what it needs. The rest is what edits have left behind.
                is_after_edits = flag is self._anything_changed
                with self._snapshot.dropping_unused() if is_after_edits else nullcontext():
                    await self._enqueue_those(concerns)
                spent = time.process_time() - started

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(sweep(self._load_changed, Reconciler.sizing_changed))
            tasks.create_task(sweep(self._holds_changed, _holds_nodes))
            tasks.create_task(sweep(self._anything_changed, lambda _: True))

    async def demand_counters(self) -> DemandCounters:
        if self._demand_counters is None:
            for reconciler in list(self.reconcilers.values()):
                if counts_demand(reconciler.config, self._policy):
                    await reconciler.build_groups()
            configs = [(each.config, each.status) for each in self.reconcilers.values()]
            self._demand_counters = demand_counters(configs, self._policy, self._snapshot)
        return self._demand_counters

    def taken_before(self, config: BufferConfig) -> Resources | None:
        if not caps_of(self._policy):
            return {}
        others = self.reconcilers.values()
        if any(
            each.usage is None and seniority(each.config) < seniority(config) for each in others
        ):
            return None
        return taken_before(config, [(each.config, each.usage) for each in others if each.usage])

    def reconcile(self, uid: str) -> None:
        self._demand_counters = None
        self._queue.add(uid)

    def reconcile_all(self) -> None:
        self._demand_counters = None
        self._anything_changed.set()

    async def _enqueue_those(self, concerns: Callable[[Reconciler], bool]) -> None:
        for uid, reconciler in list(self.reconcilers.items()):
            try:
                await reconciler.prepare()
                concerned = concerns(reconciler)
            except Exception:
                concerned = True  # Its reconcile will meet the fault too, and report it.
            if concerned:
                self._queue.add(uid)
            await asyncio.sleep(_SWEEP_PAUSE if concerned else 0)

    def _config_changed(self, old: StoredConfig | None, new: StoredConfig | None) -> None:
        if new is None or new.terminating:
            if old is not None and old.uid in self.reconcilers:
                self.reconcilers.pop(old.uid).retire()
                self._queue.discard(old.uid)
        elif new.uid not in self.reconcilers:
            self.reconcilers[new.uid] = self._new_reconciler(new)
            self._queue.add(new.uid)
        elif self.reconcilers[new.uid].update(new):
            self._queue.add(new.uid)
        else:
            return
        if (stored := new or old) is not None:
            reconciler = self.reconcilers.get(stored.uid)
            for listener in self.config_listeners:
                listener(stored.uid, reconciler.config if reconciler else None)
        self._referenced = None
        self.reconcile_all()

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        for pod in (old, new):
            if isinstance(pod, FullPod) and pod.is_placeholder:
                gone = not isinstance(new, FullPod) or new.terminating or new.finished
                self._placeholder_changed(pod, gone=gone)
            elif isinstance(pod, FullPod) and pod.role is Role.PULL:
                if reconciler := self.reconcilers.get(pod.owner_uid):
                    reconciler.pre_puller.seen(pod)
            elif pod and pod.role in _LOAD and (pod.node or isinstance(pod, FullPod)):
                self._load_changed.set()

    def _images_changed(self, node: str) -> None:
        for reconciler in self.reconcilers.values():
            reconciler.pre_puller.images_changed(node)

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        if self._referenced is None:
            self._referenced = {
                reference.key(reconciler.config.namespace)
                for reconciler in self.reconcilers.values()
                if reconciler.config.spec
                and (reference := reconciler.config.spec.buffer_pods.workload)
            }
        if (each := old or new) and (each.kind, each.namespace, each.name) in self._referenced:
            self._demand_counters = None
            (self._load_changed if old and new else self._anything_changed).set()

    def _something_changed(self, old: object, new: object) -> None:
        self._anything_changed.set()

    def _capacity_changed(
        self, old: CapacityBuffer | PodTemplate | None, new: CapacityBuffer | PodTemplate | None
    ) -> None:
        if (each := new or old) and each.owner_uid in self.reconcilers:
            self._queue.add(each.owner_uid)
        # All CapacityBuffers share the same free room.
        self._anything_changed.set()

    def _budget_changed(self, old: DisruptionBudget | None, new: DisruptionBudget | None) -> None:
        # Most budgets are workloads' own, and change with each rollout.
        namespace = each.namespace if (each := old or new) else None
        if namespace in {each.config.namespace for each in self.reconcilers.values()}:
            self._anything_changed.set()

    def _placeholder_changed(self, pod: FullPod, *, gone: bool) -> None:
        if pod.labels.get(well_known.ANCHOR_LABEL) == well_known.HOLD:
            self._holds_changed.set()
        if (reconciler := self.reconcilers.get(pod.owner_uid)) is None:
            if not pod.owner_uid:
                self._anything_changed.set()
            return
        reconciler.pods.seen(pod)
        if gone:
            reconciler.pods.refusals.retry_now()
            self._queue.add(pod.owner_uid)
        else:
            self._queue.add_after(pod.owner_uid, PROGRESS_DELAY)


def _holds_nodes(reconciler: Reconciler) -> bool:
    return HOLD_ANCHORS in reconciler.groups
