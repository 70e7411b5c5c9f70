"""One trace, played against any number of configs at once."""

from collections.abc import Callable
from datetime import UTC, datetime
from enum import IntEnum

from bufferop.adaptive.starts import StartTracker
from bufferop.api.config import BufferConfig
from bufferop.api.install import priority_classes
from bufferop.api.node_buffer import CONTROLLER_LABELS
from bufferop.api.spec import Spec
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.quantity import PODS
from bufferop.cluster.snapshot import Snapshot
from bufferop.cluster.workload import PriorityClass
from bufferop.simulation.autoscaler import POOL_LABEL
from bufferop.simulation.cluster import VirtualCluster
from bufferop.simulation.measurements import Measurements
from bufferop.simulation.operator import VirtualOperator
from bufferop.simulation.scenario import Scenario
from bufferop.simulation.virtual_pools import VirtualPools
from bufferop.simulation.workloads import NAMESPACE, VirtualWorkloads

MAX_NODES = 15_000
"""The most that any provider allows. It stops a rule that feeds on its own nodes."""

# Spare anchors keep away from such pods.
_LABELS = {CONTROLLER_LABELS[0]: "trace"}
_PROGRESS_STEPS = 200


class _Event(IntEnum):
    """In the order in which those of one moment happen."""

    DELETED = 0
    CREATED = 1
    DELETED_AT_ONCE = 2


def replay(
    scenario: Scenario, *specs: Spec | None, progress: Callable[[float], None] = lambda share: None
) -> Measurements:
    """The configs share a cluster. `progress` is told each share of the trace as it is played."""
    return _Replay(scenario, [spec for spec in specs if spec and not spec.suspend]).run(progress)


class _Replay:
    def __init__(self, scenario: Scenario, specs: list[Spec]) -> None:
        self._scenario = scenario
        self._trace = trace = scenario.trace
        self._origin = trace.start.timestamp()
        self._measured = {
            name: Measurements(pool.resources, scenario.warmup, trace.length)
            for name, pool in scenario.pools.items()
        }
        self._placements = {name: scenario.placement_in(name) for name in scenario.pools}
        self._pool_of_node: dict[str, str] = {}
        self._tracker = StartTracker()
        self._has_changed = False
        self._started: set[str] = set()
        self._anchors: dict[str, str] = {}
        self._cluster = cluster = VirtualCluster(Snapshot(), self._origin, seed=scenario.seed)
        pools = list(scenario.pools.values())
        self._pools = VirtualPools(cluster, pools, scenario.rules, scenario.node_ready)
        for each in priority_classes():
            name, preempts = each["metadata"]["name"], "preemptionPolicy" not in each
            added = PriorityClass(name, each["value"], False, trace.start, preempts)
            cluster.snapshot.change_priority_class(None, added)
        self._workloads = VirtualWorkloads(scenario.workloads, cluster.snapshot)
        for workload in scenario.workloads:
            self._workloads.add(workload, self._pod(workload.pods[0]))
        cluster.pod_handlers.append(self._pod_changed)
        cluster.node_handlers.append(self._node_changed)
        self._operators = [
            VirtualOperator(BufferConfig("replay", f"buffer-{at}", f"uid-{at}", 1, spec), cluster)
            for at, spec in enumerate(specs)
        ]

    def run(self, progress: Callable[[float], None]) -> Measurements:
        cluster, pods = self._cluster, self._trace.pods
        initial = [self._create(index) for index, pod in enumerate(pods) if pod.created is None]
        self._started.update(pod.uid for pod in initial)
        for name, pool in self._scenario.pools.items():
            self._pools.start_with(pool, [pod for pod in initial if self._pool_of(pod) == name])
        events = self._events()
        stride = len(events) // _PROGRESS_STEPS + 1
        for done, (time, event, index) in enumerate(events):
            if (time := self._origin + time) > cluster.now:
                self._run_until(time)
            if event is _Event.CREATED:
                cluster.put(self._create(index))
            else:
                if event is _Event.DELETED_AT_ONCE:
                    self._pools.add_booted_nodes()
                    cluster.schedule()
                self._workloads.deleted(str(index))
                cluster.delete(str(index))
            if done % stride == 0:
                progress(min(stride, len(events) - done) / len(events))
        self._settle()
        # Those that still wait have missed.
        for pending in cluster.scheduler.pending():
            for pod in pending:
                cluster.delete(pod.uid)
        total = Measurements.sum_of(self._measured)
        total.statuses = [each.status for each in self._operators]
        return total

    def _events(self) -> list[tuple[float, _Event, int]]:
        events = []
        for index, (created, deleted, *_) in enumerate(self._trace.pods):
            if created is not None:
                events.append((created, _Event.CREATED, index))
            if deleted is not None:
                at_once = created is not None and self._origin + deleted <= self._origin + created
                events.append(
                    (deleted, _Event.DELETED_AT_ONCE if at_once else _Event.DELETED, index)
                )
        return sorted(events)

    def _run_until(self, end: float) -> None:
        cluster = self._cluster
        while cluster.now < end:
            self._settle()
            wake_ups = (each.next_event for each in self._operators)
            cluster.now = min(end, self._pools.next_event, *wake_ups)
            spare_nodes = self._spare_nodes()
            for pool, measured in self._measured.items():
                measured.advance(cluster.now - self._origin, spare_nodes.count(pool))

    def _settle(self) -> None:
        cluster = self._cluster
        self._pools.add_booted_nodes()
        # Most wake-ups find the cluster as the scheduler last saw it.
        if self._has_changed:
            self._has_changed = False
            cluster.schedule()
        while any(each.reconcile() for each in self._operators) or self._pools.autoscale():
            cluster.schedule()

    def _spare_nodes(self) -> list[str]:
        """The pool of each."""
        snapshot, anchored = self._cluster.snapshot, set(self._anchors.values())
        return [self._pool_of_node[node] for node in anchored if snapshot.info(node).is_spare]

    def _create(self, index: int) -> FullPod:
        self._workloads.created(pod := self._pod(index))
        return pod

    def _pod(self, index: int) -> FullPod:
        pod, name = self._trace.pods[index], str(index)
        # A pod that was there already uses up no window that opens as the trace starts.
        created = self._origin - 1 if pod.created is None else self._cluster.now
        made = FullPod(
            uid=name,
            namespace=NAMESPACE,
            name=name,
            role=Role.WORKLOAD,
            node="",
            requests={**pod.requests, PODS: 1},
            labels=_LABELS,
            placement=self._placements[self._scenario.pool_of(pod)],
            created=datetime.fromtimestamp(created, UTC),
            owner_kind="Job",
        )
        return self._workloads.owned(made)

    def _pool_of(self, workload: FullPod) -> str:
        return self._scenario.pool_of(self._trace.pods[int(workload.uid)])

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        self._has_changed = True
        if node := new or old:
            pool = self._pool_of_node[node.name] = node.labels[POOL_LABEL]
            self._measured[pool].node_changed(old, new)
        self._tracker.node_changed(old, new, self._cluster.now)
        for operator in self._operators:
            operator.node_changed(old, new)

    def _pod_changed(self, old: FullPod | None, new: FullPod | None) -> None:
        self._has_changed = True
        pod = new or old
        if pod is None:
            return
        if node := pod.node or (old and old.node):
            self._measured[self._pool_of_node[node]].pod_changed(old, new)
        if pod.role is Role.ANCHOR:
            self._anchors.pop(pod.uid, None)
            if new is not None and new.node:
                self._anchors[pod.uid] = new.node
        start = self._tracker.pod_changed(old, new, self._cluster.now)
        for operator in self._operators:
            operator.pod_changed(old, new, start)
        if start is None or pod.role is not Role.WORKLOAD:
            return
        measured = self._measured[self._pool_of(pod)]
        # A start after a drain is counted apart, or draining would improve the share.
        if pod.uid in self._started:
            measured.restarted()
        else:
            self._started.add(pod.uid)
            measured.started(start)
