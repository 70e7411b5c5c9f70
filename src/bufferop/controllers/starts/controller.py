"""The controller that counts starts, preemptions and cost for each config."""

from collections import Counter
from dataclasses import dataclass, field

from bufferop.adaptive.starts import Start
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import Selector, matches
from bufferop.cluster.totals import Scopes
from bufferop.controllers.controller import Controller
from bufferop.controllers.result import Result
from bufferop.controllers.shared import Shared
from bufferop.controllers.starts.cost_meter import CostMeter
from bufferop.controllers.starts.held_room import HeldRoom
from bufferop.controllers.starts.saved_starts import SavedStarts
from bufferop.controllers.starts.startup_timer import StartupTimer
from bufferop.planning.groups.group import key_of
from bufferop.planning.key import GroupKey
from bufferop.runtime.clock import monotonic

_FIRST_TO_MARK_PREEMPTION = (1, 26)
# So that a replacement is sent before its plan is booked.
_DELAY = 0.05


@dataclass
class Account:
    starts: Counter[str] = field(default_factory=Counter)
    starts_saved: int = 0
    preemptions: Counter[GroupKey] = field(default_factory=Counter)
    cost: CostMeter = field(default_factory=CostMeter)
    served: list[tuple[Scope, Selector]] = field(default_factory=list)
    """The workload pods that it makes room for."""
    short_since: dict[GroupKey, float] = field(default_factory=dict)


class StartsController(Controller[str]):
    """Its keys are the UIDs of configs."""

    name = "starts"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.starts: Counter[str] = Counter()
        """Of all workload pods: "instant" or "waited"."""
        self.accounts: dict[str, Account] = {}
        cache, self._snapshot = shared.cache, shared.cache.snapshot
        self._serving: dict[Scopes, list[tuple[Account, list[Selector]]]] = {}
        """By the scopes that admit a node, the configs that make room there, and for which pods."""
        self._held = HeldRoom()
        self._saved = SavedStarts(cache.snapshot, self._held)
        self._startups = StartupTimer(cache.pods.synced.is_set, shared.metrics.startup_duration)
        self.watch(cache.run_handlers, self._startups.ran)
        self.watch(cache.start_handlers, self._pod_changed)
        self.watch(cache.nodes.handlers, self._node_changed)
        self.watch(shared.planned.handlers, self._planned)

    async def reconcile(self, uid: str, result: Result) -> None:
        planned = self.shared.planned.by_uid.get(uid)
        plans = list(planned.plan.groups.values()) if planned else []
        self._held.follow(uid, [m.pod for e in plans if e.virtual for m in e.virtual.members])
        groups = [each.group for each in plans]
        groups += planned.plan.unheld.values() if planned else ()
        served = [(each.template.scope, each.pod_selector) for each in groups if each.can_have_pods]
        if (account := self.accounts.get(uid)) is not None and served != account.served:
            account.served = served
            self._serving.clear()
        if planned is None:
            self.accounts.pop(uid, None)
        elif account is not None:
            account.cost.follow(planned.config, planned.plan.status, self._snapshot)

    def _planned(self, uid: str) -> None:
        self.queue.add_after(uid, _DELAY)
        if (planned := self.shared.planned.by_uid.get(uid)) is None:
            return
        account = self.accounts[uid] = self.accounts.get(uid) or Account()
        before, account.short_since = account.short_since, {}
        for group in planned.plan.status.groups:
            since = before.get(key := GroupKey.of(group))
            if group.ready < group.desired:
                account.short_since[key] = since or monotonic()
            elif since is not None:
                self.shared.metrics.refill_duration.labels(key.type).observe(monotonic() - since)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new is None and old is not None:
            self._held.forget(old.name)

    def _pod_changed(self, old: Pod | None, new: Pod | None, start: Start | None) -> None:
        if start is not None and start.pod.node and start.pod.role is Role.WORKLOAD:
            self._count_start(start.pod, "waited" if start.waited else "instant")
            was_refused = isinstance(old, FullPod) and old.unschedulable
            owner = self._saved.saved_by(start, was_refused=was_refused)
            if (account := self.accounts.get(owner or "")) is not None:
                account.starts_saved += 1
        elif start is not None and isinstance(new, FullPod) and new.is_placeholder:
            self._held.refilled(new)
        elif new is None and isinstance(old, FullPod) and old.node:
            self._count_loss(old)
        self._startups.pod_changed(old, new)

    def _count_start(self, pod: Pod, start: str) -> None:
        self.starts[start] += 1
        self._startups.bound(pod.uid, start)
        for account, selectors in self._serving_on(pod.node):
            if () in selectors or any(matches(each, pod.labels) for each in selectors):
                account.starts[start] += 1

    def _serving_on(self, node: str) -> list[tuple[Account, list[Selector]]]:
        if (admitting := self._snapshot.known_to_admit(node)) not in self._serving:
            if len(self._serving) > len(self._snapshot.nodes):
                self._serving.clear()
            self._serving[admitting] = [
                (each, selectors)
                for each in self.accounts.values()
                if (selectors := [pods for scope, pods in each.served if scope in admitting])
            ]
        return self._serving[admitting]

    def _count_loss(self, pod: FullPod) -> None:
        shared, snapshot, owner = self.shared, self._snapshot, pod.owner_uid
        if (planned := shared.planned.by_uid.get(owner)) is None:
            return
        preempted = pod.preempted
        if snapshot.version and snapshot.version < _FIRST_TO_MARK_PREEMPTION:
            is_ours = pod.uid in planned.deleting
            preempted = not (is_ours or pod.finished) and snapshot.info(pod.node).node.usable
        taken = preempted or any(e.uid == pod.uid for e in shared.bursts.by_uid.get(owner, ()))
        gave_way = taken or any(e.uid == pod.uid for e in shared.yielded.by_uid.get(owner, ()))
        if gave_way and pod.node in snapshot.nodes:
            self._held.vacated(pod, snapshot.info(pod.node))
        if taken:
            self.accounts[owner].preemptions[key_of(pod, planned.groups, snapshot).family] += 1
