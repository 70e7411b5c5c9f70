"""Finding the configs that a change concerns, where that takes a look at each of them."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Literal

from bufferop.cluster import well_known
from bufferop.cluster.limit_range import LimitRange
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.quota import Quota
from bufferop.cluster.workload import DisruptionBudget, Workload
from bufferop.controllers.bufferconfig.reconciler import Reconciler
from bufferop.controllers.controller import Controller
from bufferop.controllers.result import Result
from bufferop.controllers.shared import Shared
from bufferop.planning.key import HOLD_ANCHORS

Change = Literal["load", "holds", "spread", "anything"]
_Local = DisruptionBudget | LimitRange | Quota

# Workload pods and nodes change all the time, so their changes are checked at this interval.
_CHURN_DELAY = 1.0
# Few pods have a soft spread, and each may show at once that the status is wrong.
_DELAYS: dict[Change, float] = {"spread": 0.02}
# With many configs, the interval is this many times the CPU time of the last sweep.
_REST_FACTOR = 50
_LONGEST_REST = 5.0
# Between one config and the next, so that a lost placeholder never queues behind them all.
_SWEEP_PAUSE = 0.005
# DaemonSet pods decide what an anchor must request to fill its node.
_LOAD = (Role.WORKLOAD, Role.DAEMON)


class Sweeper(Controller[Change]):
    name = "sweeper"

    def __init__(
        self, shared: Shared, reconcilers: Mapping[str, Reconciler], enqueue: Callable[[str], None]
    ) -> None:
        super().__init__(shared)
        self._reconcilers, self._enqueue = reconcilers, enqueue
        self._rests: dict[Change, float] = {}
        cache = shared.cache
        self.watch(cache.pods.handlers, self._pod_changed)
        for local in (cache.budgets, cache.quotas, cache.limit_ranges):
            self.watch(local.handlers, self._local_changed)
        self.watch(shared.failures.handlers, self.all)
        for informer in cache.workloads:
            self.watch(informer.handlers, self._workload_changed)
        # All CapacityBuffers share the same free room.
        others = cache.capacity_buffers, cache.pod_templates, cache.device_classes, cache.node_pools
        for other in (cache.nodes, cache.classes, *others):
            self.watch(other.handlers, self.all)

    def all(self, *_: object) -> None:
        self._sweep("anything")

    async def reconcile(self, change: Change, result: Result) -> None:
        started, snapshot = time.process_time(), self.shared.cache.snapshot
        # Each config asks for what it needs. The rest is what edits have left behind.
        with snapshot.dropping_unused() if change == "anything" else nullcontext():
            for uid, reconciler in list(self._reconcilers.items()):
                try:
                    await self.shared.cache.in_steps(reconciler.memory.prepare())
                    concerned = _concerns(change, reconciler)
                except Exception:
                    concerned = True  # Its reconcile will meet the fault too, and report it.
                if concerned:
                    self._enqueue(uid)
                await asyncio.sleep(_SWEEP_PAUSE if concerned else 0)
        rest = _REST_FACTOR * (time.process_time() - started)
        self._rests[change] = min(rest, _LONGEST_REST)

    def _sweep(self, change: Change) -> None:
        delay = max(_DELAYS.get(change, _CHURN_DELAY), self._rests.get(change, 0))
        self.queue.add_after(change, delay)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) is None or pod.role is Role.PULL:
            return
        if pod.role in _LOAD:
            if pod.node or isinstance(pod, FullPod):
                self._sweep("load")
            if pod.placement.soft_spread and (old and old.node) != (new and new.node):
                self._sweep("spread")
        elif not all(each.owner_uid for each in (old, new) if isinstance(each, FullPod)):
            self.all()
        elif pod.labels.get(well_known.ANCHOR_LABEL) == well_known.HOLD:
            self._sweep("holds")

    def _workload_changed(self, old: Workload | None, new: Workload | None) -> None:
        if old and new:
            self._sweep("load")

    def _local_changed(self, old: _Local | None, new: _Local | None) -> None:
        # Most are in namespaces that have no config, and change with each rollout.
        namespace = each.namespace if (each := old or new) else None
        if namespace in {each.config.namespace for each in self._reconcilers.values()}:
            self.all()


def _concerns(change: Change, reconciler: Reconciler) -> bool:
    if change == "load":
        return reconciler.has_other_load()
    if change == "spread":
        return reconciler.has_other_spread()
    return change == "anything" or HOLD_ANCHORS in reconciler.memory.groups
