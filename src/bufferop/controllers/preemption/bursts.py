"""Getting out of a burst's way.

A burst is several pods of one controller that wait, after the scheduler has preempted for one of
them. Buffer pods then give way to the others, as `victims` chooses. Their replacements are put off
until it is over, because each would cost the scheduler a try and a write in the middle of it.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.controllers.controller import Controller
from bufferop.controllers.preemption.victims import is_predictable, replicas_of, victims_for
from bufferop.controllers.result import Result
from bufferop.controllers.shared import Shared
from bufferop.runtime.clock import monotonic
from bufferop.runtime.published import Publisher
from bufferop.runtime.turns import give_way
from bufferop.scheduling.topology import queries_of

# The scheduler preempts for fewer in no more time than we would need.
_SMALLEST_BURST = 5
# A controller sends 1 pod, then 2, then 4. So fewer may be the start of a burst, for this long.
_NEXT_BATCH_SECONDS = 0.05
_POLL_SECONDS = 0.02
# A burst is over when none of its pods has come or been bound for this long. The scheduler's first
# back-off is one second.
_QUIET_SECONDS = 1.2
# It is over sooner if no pod waits. A controller sends them in batches, with short gaps.
_GAP_SECONDS = 0.2
# A steady stream of pods must not keep the autoscaler from hearing of the need.
_LONGEST_WAIT = 8.0


@dataclass
class _Burst:
    first: FullPod
    """The pod that was preempted for."""
    moved_at: float = field(default_factory=monotonic)
    began_at: float = field(default_factory=monotonic)
    is_certain: bool = False
    """Whether enough pods have waited at once."""
    may_lack_room: bool = True
    victims: dict[str, FullPod] = field(default_factory=dict)
    """By UID: the scheduler's and ours."""


class BurstController(Controller[Hashable]):
    """Its keys stand for replicas."""

    name = "bursts"

    def __init__(self, shared: Shared, victims: Publisher[tuple[FullPod, ...]]) -> None:
        super().__init__(shared)
        self._victims = victims
        self._unbound: dict[Hashable, set[str]] = {}
        self._bursts: dict[Hashable, _Burst] = {}

    async def start(self) -> None:
        self.watch(self.shared.cache.pods.handlers, self._pod_changed)

    async def reconcile(self, key: Hashable, result: Result) -> None:
        if (burst := self._bursts.get(key)) is None:
            return
        result.again_in.append(_POLL_SECONDS)
        quiet = _QUIET_SECONDS if key in self._unbound else _GAP_SECONDS
        # A victim that has not gone yet would count as room again.
        is_going = any(uid in self.shared.cache.pods.store for uid in burst.victims)
        longest = _LONGEST_WAIT if burst.is_certain or is_going else _NEXT_BATCH_SECONDS
        if monotonic() > min(burst.moved_at + quiet, burst.began_at + longest):
            self._publish(self._bursts.pop(key).victims.values())
        elif self._needs_a_round(burst):
            burst.may_lack_room = False
            cache = self.shared.cache
            for query in (replicas_of(burst.first), *queries_of(burst.first)):
                await cache.in_steps(cache.snapshot.prepare_matching(query))
            await cache.prepared([burst.first.scope])
            await self._make_room(burst, len(self._unbound.get(key, ())))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._bursts and isinstance(new, FullPod) and new.is_placeholder and new.preempted:
            node = self.shared.cache.snapshot.info(new.node).node
            for each in (each for each in self._bursts.values() if each.first.scope.admits(node)):
                self._add(each, [new])
        before, after = _key_if_unbound(old), _key_if_unbound(new)
        if old is not None and before is not None and before != after:
            self._unbound.get(before, set()).discard(old.uid)
            if not self._unbound.get(before):
                self._unbound.pop(before, None)
        if new is not None and after is not None:
            self._unbound.setdefault(after, set()).add(new.uid)
        if after is not None and after not in self._bursts:
            self._begin_if_due(after, new)
        if (burst := self._bursts.get(before or after)) is not None:
            burst.is_certain |= len(self._unbound.get(after, ())) >= _SMALLEST_BURST
            if before != after:
                burst.moved_at = monotonic()
                burst.may_lack_room |= after is not None

    def _begin_if_due(self, key: Hashable, changed: Pod | None) -> None:
        """As soon as two pods wait, of which one is nominated."""
        snapshot, unbound = self.shared.cache.snapshot, self._unbound[key]
        if len(unbound) < 2:
            return
        # Among more, one that was nominated earlier has begun a burst already.
        few = unbound if len(unbound) <= _SMALLEST_BURST else ()
        for pod in (changed, *map(snapshot.unschedulable.get, few)):
            if isinstance(pod, FullPod) and pod.nominated_node:
                self._bursts[key] = burst = _Burst(pod)
                beside = snapshot.info(pod.nominated_node).placeholders.values()
                self._add(burst, [each for each in beside if each.preempted])
                self.queue.add(key)
                return

    def _needs_a_round(self, burst: _Burst) -> bool:
        """Not before the snapshot shows the outcome of the last."""
        if not (burst.is_certain and burst.may_lack_room and is_predictable(burst.first)):
            return False
        cache, ours = self.shared.cache, (e for e in burst.victims.values() if not e.preempted)
        return cache.fresh and not any(pod.uid in cache.pods.store for pod in ours)

    async def _make_room(self, burst: _Burst, waiting: int) -> None:
        snapshot = self.shared.cache.snapshot
        active = [each.config for each in self.shared.planned.by_uid.values() if each.plan.groups]
        taken = {uid for each in self._bursts.values() for uid in each.victims}
        pods = [pod for config in active for pod in self.shared.pods_of(config)]
        pods = [pod for pod in pods if pod.role is Role.BUFFER and pod.uid not in taken]
        pending = [pod for pod in pods if not pod.node]
        for victims in victims_for(burst.first, waiting, [e for e in pods if e.running], snapshot):
            if victims:
                # No nomination protects the room, so Pending buffer pods would take it.
                node = snapshot.info(victims[0].node).node
                rivals = [pod for pod in pending if pod.scope.admits(node)]
                pending = [pod for pod in pending if pod not in rivals]
                burst.may_lack_room = True
                self._add(burst, rivals + victims)
            await give_way()

    def _add(self, burst: _Burst, victims: list[FullPod]) -> None:
        if new := {pod.uid: pod for pod in victims if pod.uid not in burst.victims}:
            burst.victims |= new
            self._publish(new.values())

    def _publish(self, changed: Iterable[FullPod]) -> None:
        victims = {k: v for each in self._bursts.values() for k, v in each.victims.items()}
        for uid in {pod.owner_uid for pod in changed}:
            self._victims.put(uid, tuple(e for e in victims.values() if e.owner_uid == uid) or None)


def _key_if_unbound(pod: Pod | None) -> Hashable | None:
    if pod is None or pod.node or pod.terminating or pod.role is not Role.WORKLOAD:
        return None
    return pod.namespace, pod.owner, pod.priority, pod.placement, tuple(pod.requests.items())
