"""Giving each workload pod that waits for a node one reason.

A diagnosis visits every node. So replicas share one, and diagnoses take a tenth of a core at most.
"""

import time
from collections import Counter, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from bufferop.adaptive.starts import LONGEST_PREEMPTION, Start
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.controllers.controller import Controller
from bufferop.controllers.result import Result
from bufferop.controllers.shared import Shared
from bufferop.controllers.waits.reporter import WaitReporter
from bufferop.diagnosis.buffer import Buffer, buffers_of
from bufferop.diagnosis.diagnosis import Diagnosis
from bufferop.diagnosis.verdict import Fix, Reason, Verdict, Waiting, replica_key
from bufferop.runtime.clock import monotonic
from bufferop.runtime.turns import give_way
from bufferop.scheduling.topology import queries_of

_POLL_SECONDS = 1.0
_REST_PER_CPU_SECOND = 10
_DIAGNOSES_PER_POLL = 20
# A burst is judged once it has been still for a poll, or else after this long.
_LONGEST_BURST = 5.0
# Pods for which there is room are left alone while others of them start, but no longer than this.
_LONGEST_DOUBT = 60.0
_STARTS_REMEMBERED = 2000

_UNSEEN = Verdict(
    "Other",
    None,
    "Its wait was over before bufferop had found the cause.",
    Fix("See what the scheduler said in its FailedScheduling Event."),
)


@dataclass
class _Replicas:
    """Those that the scheduler has refused."""

    key: Hashable
    members: int = 0
    unjudged: dict[str, float] = field(default_factory=dict)
    """By UID, since when. The oldest is first."""
    changed_at: float = 0.0
    verdict: Verdict = _UNSEEN


class WaitsController(Controller[None]):
    name = "waits"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self.waits: Counter[tuple[Reason, str | None]] = Counter()
        """By reason and config."""
        self._cache, self._policy = shared.cache, shared.policy
        self._reporter = WaitReporter(shared.events)
        self.watch(shared.cache.start_handlers, self._pod_changed)
        self._replicas: dict[Hashable, _Replicas] = {}
        """The one that was looked at longest ago is first."""
        self._by_pod: dict[str, _Replicas] = {}
        self._inherited: set[str] = set()
        """Pods that waited before this term began. The last leader has counted them."""
        self._started: deque[Pod] = deque(maxlen=_STARTS_REMEMBERED)

    async def start(self) -> None:
        self._inherited = set(self._by_pod)
        self.queue.add_after(None, _POLL_SECONDS)

    async def reconcile(self, key: None, result: Result) -> None:
        began = time.thread_time()
        await self._poll()
        self._reporter.flush()
        rest = _REST_PER_CPU_SECOND * (time.thread_time() - began)
        result.again_in.append(max(_POLL_SECONDS, rest))

    def _pod_changed(self, old: Pod | None, new: Pod | None, start: Start | None) -> None:
        if (pod := new or old) is None:
            return
        if pod.uid in self._cache.snapshot.unschedulable:
            if pod.uid not in self._by_pod:
                self._add(pod)
        elif pod.uid in self._by_pod:
            self._remove(pod, waited=start is not None and start.waited and bool(pod.node))
        if start is not None and not start.waited and pod.role is Role.WORKLOAD:
            self._started.append(pod)

    def _add(self, pod: Pod) -> None:
        key = replica_key(pod)
        replicas = self._by_pod[pod.uid] = self._replicas.setdefault(key, _Replicas(key))
        replicas.members += 1
        replicas.unjudged[pod.uid] = replicas.changed_at = monotonic()

    def _remove(self, pod: Pod, *, waited: bool) -> None:
        replicas = self._by_pod.pop(pod.uid)
        if replicas.unjudged.pop(pod.uid, None) is not None and waited:
            self._announce([pod], replicas.verdict)
        self._inherited.discard(pod.uid)
        replicas.members -= 1
        replicas.changed_at = monotonic()
        if not replicas.members:
            del self._replicas[replicas.key]

    async def _poll(self) -> None:
        due = [each for each in self._replicas.values() if _is_due(each)][:_DIAGNOSES_PER_POLL]
        if not (due and self._cache.fresh):
            return
        buffers: list[Buffer] = []
        for each in list(self.shared.planned.by_uid.values()):
            await self._cache.prepared([group.template.scope for group in each.groups.values()])
            buffers += buffers_of(each.config, each.plan.status, each.groups, self._cache.snapshot)
        for replicas in due:
            if replicas.members:
                self._replicas[replicas.key] = self._replicas.pop(replicas.key)
                await self._judge(replicas, buffers)

    async def _judge(self, replicas: _Replicas, buffers: Sequence[Buffer]) -> None:
        if pods := self._without_a_place(replicas):
            await self._prepare(pods[0])
        if not (pods := self._without_a_place(replicas)):
            return
        snapshot = self._cache.snapshot
        diagnosis = Diagnosis(Waiting.among(pods, self._started, snapshot), snapshot, self._policy)
        if not diagnosis.has_room(buffers):
            for buffer in buffers:
                await give_way()
                diagnosis.consider(buffer)
            replicas.verdict = diagnosis.conclude(datetime.now(UTC))
        elif _is_stuck(replicas):
            replicas.verdict = diagnosis.despite_room()
        else:
            return
        judged = [pod for pod in pods if replicas.unjudged.pop(pod.uid, None) is not None]
        self._announce(judged, replicas.verdict)

    def _without_a_place(self, replicas: _Replicas) -> list[FullPod]:
        """One that has preempted has a place, unless it is slow to take it."""
        waiting, slow = self._cache.snapshot.unschedulable, monotonic() - LONGEST_PREEMPTION
        return [
            waiting[uid]
            for uid, since in replicas.unjudged.items()
            if since < slow or not waiting[uid].nominated_node
        ]

    async def _prepare(self, pod: Pod) -> None:
        for query in queries_of(pod):
            for _ in self._cache.snapshot.prepare_matching(query):
                await give_way()
        await self._cache.prepared([pod.scope])

    def _announce(self, pods: Sequence[Pod], verdict: Verdict) -> None:
        counted = sum(pod.uid not in self._inherited for pod in pods)
        self.waits[verdict.reason, verdict.config] += counted
        self._reporter.add(pods, verdict)


def _waited(replicas: _Replicas) -> float:
    """The longest that one of them has gone without a verdict."""
    return monotonic() - next(iter(replicas.unjudged.values()))


def _is_due(replicas: _Replicas) -> bool:
    return bool(replicas.unjudged) and (
        monotonic() > replicas.changed_at + _POLL_SECONDS or _waited(replicas) > _LONGEST_BURST
    )


def _is_stuck(replicas: _Replicas) -> bool:
    is_still = monotonic() > replicas.changed_at + LONGEST_PREEMPTION
    return is_still or _waited(replicas) > _LONGEST_DOUBT
