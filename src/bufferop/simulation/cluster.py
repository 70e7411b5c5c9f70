"""A cluster in memory, with the scheduler's model. It is the one place where a plan is carried
out on a model: for the simulator, for `bufferop plan` and for the tests."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import count

from msgspec.structs import replace

from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.plan import Plan
from bufferop.planning.templates.template import Template
from bufferop.scheduling.index import NodeIndex
from bufferop.scheduling.scheduler import Scheduler


class VirtualCluster:
    def __init__(
        self,
        snapshot: Snapshot,
        now: float,
        pods: Iterable[FullPod] = (),
        *,
        pack: bool = False,
        seed: int = 0,
    ) -> None:
        """`pods` are those in the snapshot that may be bound or deleted. The others stay."""
        self.now = now
        """Unix time. The caller moves it."""
        self.snapshot = snapshot
        self.index = NodeIndex(snapshot)
        self.scheduler = Scheduler(self.index, pack=pack, seed=seed)
        self.pods = {pod.uid: pod for pod in pods}
        self.pod_handlers: list[Callable[[FullPod | None, FullPod | None], None]] = []
        self.node_handlers: list[Callable[[Node | None, Node | None], None]] = []
        self._untried: list[str] = []
        # The space keeps these apart from every real name and UID.
        self._names = (f"placeholder {serial}" for serial in count())
        for pod in self.pods.values():
            self.scheduler.pod_changed(None, pod)

    def put(self, pod: FullPod) -> None:
        """Create or update it."""
        old, self.pods[pod.uid] = self.pods.get(pod.uid), pod
        if not (pod.node or pod.unschedulable):
            self._untried.append(pod.uid)
        self._pod_changed(old, pod)

    def delete(self, uid: str) -> None:
        self._pod_changed(self.pods.pop(uid), None)

    def change_node(self, old: Node | None, new: Node | None) -> None:
        self.snapshot.change_node(old, new)
        for handler in self.node_handlers:
            handler(old, new)

    def apply(self, plan: Plan) -> None:
        for pod in plan.deletes:
            self.delete(pod.uid)
        for each in plan.groups.values():
            for node in each.writes.create:
                self.put(self._new_pod(each.group.template, node))

    def schedule(self) -> bool:
        """Bind and start every pod that can be, and return whether there was one."""
        bound = False
        for pod, node, victims in self.scheduler.bindings():
            if victims:
                self._mark_unschedulable(pod.uid)
            for victim in victims:
                self.delete(victim.uid)
            self.put(replace(pod, node=node, running=True, unschedulable=False, status_message=""))
            bound = True
        for uid in self._untried:
            self._mark_unschedulable(uid)
        self._untried.clear()
        return bound

    def remove_node(self, name: str) -> None:
        """Taint, drain and delete it. An evicted workload pod comes back under its own UID."""
        info = self.snapshot.info(name)
        self.change_node(info.node, replace(info.node, usable=False))
        for pod in [self.pods[uid] for uid in (*info.workloads, *info.placeholders)]:
            self.delete(pod.uid)
            if not pod.is_placeholder:
                self.put(replace(pod, node="", running=False))
        self.change_node(info.node, None)

    def _new_pod(self, template: Template, node: Node | None) -> FullPod:
        name = next(name for name in self._names if name not in self.pods)
        priority = self.snapshot.priority_classes[template.priority_class].value
        created = datetime.fromtimestamp(self.now, UTC)
        return replace(template.record(name, node), uid=name, priority=priority, created=created)

    def _mark_unschedulable(self, uid: str) -> None:
        if (pod := self.pods.get(uid)) is not None and not (pod.node or pod.unschedulable):
            self.put(replace(pod, unschedulable=True, status_message="Insufficient room"))

    def _pod_changed(self, old: FullPod | None, new: FullPod | None) -> None:
        self.snapshot.change_pod(old, new)
        self.scheduler.pod_changed(old, new)
        for handler in self.pod_handlers:
            handler(old, new)
