"""Giving way where nothing preempts: to a resize that the kubelet has deferred, and to pods that a
ResourceQuota refuses."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from math import inf
from typing import NamedTuple

from bufferop.cache.events import Event, list_events
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.quantity import Resources
from bufferop.cluster.quota import Quota, Refused, usage
from bufferop.cluster.snapshot import Snapshot
from bufferop.controllers.controller import Controller
from bufferop.controllers.result import Lane, Result
from bufferop.controllers.shared import Shared
from bufferop.planning.reasons import OnlyInEvents
from bufferop.planning.sizing.quotas import placeholders_under, reserved
from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic
from bufferop.runtime.published import Publisher
from bufferop.scheduling.preemption import fewest
from bufferop.scheduling.resources import insufficient

_POLL_SECONDS = 0.5
# A quota's status follows a deletion sooner than this.
_SETTLED_AFTER = 5.0
_LIST_INTERVAL = 3.0
# A Job tries again within a minute.
_RECENT = 90.0
# The other controllers double their delay with each failure.
_FIRST_DELAY, _LONGEST_DELAY, _MARGIN = 0.005, 1000.0, 20.0


class _Shortfall(NamedTuple):
    missing: Resources
    due: float


class RefusalsController(Controller[None]):
    name = "refusals"

    def __init__(self, shared: Shared, victims: Publisher[tuple[FullPod, ...]]) -> None:
        super().__init__(shared)
        self._snapshot, self._victims = shared.cache.snapshot, victims
        self._leaving: dict[str, FullPod] = {}
        self._shortfalls: dict[tuple[str, str], _Shortfall] = {}
        self._lists: dict[str, tuple[Lane, float]] = {}
        """By namespace, with when to list its Events next."""

    async def start(self) -> None:
        self.watch(self.shared.cache.pods.handlers, self._pod_changed)
        self.watch(self.shared.cache.quotas.handlers, self._look_soon)
        self.watch(self.shared.planned.handlers, self._look_soon)

    async def reconcile(self, key: None, result: Result) -> None:
        await self.shared.cache.consistent()
        snapshot, planned = self._snapshot, self.shared.planned.by_uid
        namespaces = {each.config.namespace for each in planned.values()}
        quotas = [quota for each in namespaces for quota in snapshot.quotas_in(each)]
        self._list_refusals({each.namespace for each in quotas}, result)
        if quotas or snapshot.deferred or self._leaving:
            result.again_in.append(_POLL_SECONDS)
        store = self.shared.cache.pods.store
        self._leaving = {uid: pod for uid, pod in self._leaving.items() if uid in store}
        if self.shared.cache.fresh:
            for pod in snapshot.deferred.values():
                why = f"on {pod.node} for the resize of {pod.namespace}/{pod.name}"
                self._give_way(victims_of_resize(pod, self._leaving, planned, snapshot), why)
            self._free_quotas(quotas)
        for uid in {*self._victims.by_uid, *(pod.owner_uid for pod in self._leaving.values())}:
            own = tuple(pod for pod in self._leaving.values() if pod.owner_uid == uid)
            self._victims.put(uid, own or None)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if isinstance(new, FullPod) and new.deferred:
            self._look_soon()

    def _look_soon(self, *_: object) -> None:
        self.queue.add_after(None, _POLL_SECONDS)

    def _free_quotas(self, quotas: Collection[Quota]) -> None:
        """A shortfall must be seen twice, as a workload's status lags behind its pods."""
        before, self._shortfalls = self._shortfalls, {}
        for quota in quotas:
            if not (missing := insufficient(reserved(quota, self._snapshot), quota.left)):
                continue
            last = before.get(key := (quota.namespace, quota.name))
            due = last.due if last and last.missing == missing else monotonic()
            pods = placeholders_under(quota, self._snapshot)
            if due < monotonic() - _POLL_SECONDS / 2 and self._are_idle(pods):
                due = monotonic() + _SETTLED_AFTER
                ours = [pod for pod in pods if pod.owner_uid in self.shared.planned.by_uid]
                why = f"in ResourceQuota {quota.name} for real pods"
                self._give_way(list(_victims_of_quota(missing, ours)), why)
            self._shortfalls[key] = _Shortfall(missing, due)

    def _are_idle(self, pods: Collection[FullPod]) -> bool:
        return not any(pod.uid in self._leaving for pod in pods)

    def _give_way(self, victims: list[FullPod], why: str) -> None:
        self._leaving |= {pod.uid: pod for pod in victims}
        for owner in {pod.owner_uid for pod in victims}:
            reference = self.shared.planned.by_uid[owner].reference
            self.shared.events.record(reference, OnlyInEvents.Yielded.name, f"Making room {why}.")

    def _list_refusals(self, namespaces: Collection[str], result: Result) -> None:
        for gone in self._lists.keys() - namespaces:
            self._remember(gone, {})
            del self._lists[gone]
        for namespace in namespaces:
            lane, due = self._lists.setdefault(namespace, (Lane(Backoff(3, 60)), -inf))
            if due <= monotonic() and result.may_use(lane):
                self._lists[namespace] = lane, monotonic() + _LIST_INTERVAL
                result.send(lane, partial(self._list, namespace))

    async def _list(self, namespace: str) -> bool:
        """An Event does not say how many pods are missing, so each refusal counts as one more."""
        found, now = dict[str, Refused](), datetime.now(UTC)
        try:
            client = self.shared.client
            for each in await list_events(client, namespace, "reason=FailedCreate", _LIST_INTERVAL):
                # A Deployment's own status has the number.
                is_told = each.involved_object.kind == "ReplicaSet"
                if now < _retried_by(each) and (refused := Refused.of(each.message, each.count)):
                    key = refused.quota + " ".join(refused.each) if is_told else each.metadata.uid
                    found[key] = refused._replace(pods=1) if is_told else refused
        finally:
            self._remember(namespace, found)
        return False

    def _remember(self, namespace: str, found: dict[str, Refused]) -> None:
        known = [e for e in self._snapshot.refused.get(namespace, ()) if isinstance(e, str)]
        for source in {*known, *found}:
            self._snapshot.change_refused(namespace, source, found.get(source))


def _retried_by(failure: Event) -> datetime:
    """If placeholders took the quota back sooner, each new try would be refused too."""
    doublings = 0 if failure.involved_object.kind == "Job" else min(failure.count - 1, 32)
    delay = min(_FIRST_DELAY * 2**doublings, _LONGEST_DELAY)
    return failure.time + timedelta(seconds=max(_RECENT, delay + _MARGIN))


def victims_of_resize(
    pod: FullPod, leaving: Collection[str], owners: Collection[str], snapshot: Snapshot
) -> list[FullPod]:
    """The node's record counts every resize as granted, so what it lacks is what must be freed."""
    info = snapshot.info(pod.node)
    info = info.without(e for e in info.placeholders.values() if e.uid in leaving or e.terminating)
    willing = [each for each in info.placeholders.values() if each.owner_uid in owners]
    missing = {name: -info.free[name] for name in pod.requests if info.free.get(name, 0) < 0}
    left = info.without(willing).free
    if all(left[name] >= 0 for name in missing):
        return fewest(willing, missing)
    # Of several resizes some may fit, and only the kubelet knows which.
    several = sum(each.node == pod.node for each in snapshot.deferred.values()) > 1
    return [each for each in willing if several and any(map(each.requests.get, missing))]


def _victims_of_quota(missing: Resources, pods: Collection[FullPod]) -> Iterator[FullPod]:
    """Those that hold no room yet go first, and anchors last."""
    for pod in sorted(pods, key=lambda e: (e.running, e.priority, -e.created.timestamp(), e.name)):
        if (rest := insufficient(missing, usage(pod.requests, pod.limits))) != missing:
            missing = rest
            yield pod
