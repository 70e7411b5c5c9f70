"""Giving way to pods that cannot preempt.

This alone decides, across all configs, so that a pod is given room once.
"""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.controllers.controller import Controller
from bufferop.controllers.preemption.claims import Claim, claim_for, needs_help
from bufferop.controllers.result import Result
from bufferop.controllers.shared import Shared
from bufferop.planning.reasons import OnlyInEvents
from bufferop.runtime.clock import monotonic
from bufferop.runtime.published import Publisher
from bufferop.scheduling.filters import equivalence_class

_POLL_SECONDS = 1.0
# A pod for which no room could be made is tried again after this long.
_RECONSIDER_AFTER = 5.0
# Bounds the work of one poll. The other pods have their turn at the next.
_MAX_UNHELPABLE = 20
# With the poll interval added, vacated places are filled again within 60 s.
_HOLD_SECONDS = 55.0
# The scheduler tries a pod again at most 10 s after room appears.
_NEXT_TRY_WITHIN = 12.0
_OUTCOME_SECONDS = 600.0


@dataclass
class _Held:
    claim: Claim
    since: float
    expired: bool = False


class NonPreemptingController(Controller[None]):
    name = "non-preempting"

    def __init__(self, shared: Shared, victims: Publisher[tuple[FullPod, ...]]) -> None:
        super().__init__(shared)
        self._cache, self._victims = shared.cache, victims
        self._held: list[_Held] = []
        self._next_try: dict[str, float] = {}
        """By the pod's UID. For one that was given room, never."""
        self._last_outcomes: dict[str, tuple[bool, float]] = {}
        """By controller: whether its last pod used the room, and until when that counts."""

    async def start(self) -> None:
        self.watch(self._cache.pods.handlers, self._pod_changed)
        self.queue.add_after(None, _POLL_SECONDS)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if isinstance(new, FullPod) and new.role is Role.WORKLOAD and needs_help(new):
            self.queue.add_after(None, _POLL_SECONDS)

    async def reconcile(self, key: None, result: Result) -> None:
        await self._cache.consistent()
        self._note_outcomes()
        try:
            if self._cache.fresh:
                await self._consider_waiting_pods()
        finally:
            # Whatever goes wrong, no place may stay empty for ever.
            self._release()
            self._publish()
        if self._held or any(map(needs_help, self._cache.snapshot.unschedulable.values())):
            result.again_in.append(_POLL_SECONDS)

    def _note_outcomes(self) -> None:
        waiting, now = self._cache.snapshot.unschedulable, monotonic()
        self._next_try = {uid: due for uid, due in self._next_try.items() if uid in waiting}
        self._last_outcomes = {
            owner: each for owner, each in self._last_outcomes.items() if each[1] > now
        }
        for held in self._held:
            used = held.claim.pod.uid not in waiting
            held.expired = now >= held.since + _HOLD_SECONDS
            if used or held.expired:
                self._last_outcomes[_controller_of(held.claim.pod)] = (used, now + _OUTCOME_SECONDS)

    def _release(self) -> None:
        """End the claims that are over. None ends while its replacements could take the room that
        another claim's pod is about to use."""
        current = [held for held in self._held if not held.expired]
        unused = [
            held for held in current if held.claim.pod.uid in self._cache.snapshot.unschedulable
        ]
        if not any(monotonic() < held.since + _NEXT_TRY_WITHIN for held in unused):
            awaited = {held.claim.node for held in unused}
            current = [held for held in current if held.claim.node in awaited]
        self._held = current

    def _may_claim(self, pod: FullPod) -> bool:
        """One pod of a controller is tried first: a constraint that we miss would stop them all."""
        if (outcome := self._last_outcomes.get(_controller_of(pod))) is not None:
            return outcome[0]
        return all(_controller_of(held.claim.pod) != _controller_of(pod) for held in self._held)

    async def _consider_waiting_pods(self) -> None:
        snapshot = self._cache.snapshot
        unhelpable: set[object] = set()

        def turn(pod: FullPod) -> tuple[float, int, datetime]:
            return self._next_try.get(pod.uid, 0), -pod.priority, pod.created

        for pod in sorted(filter(needs_help, snapshot.unschedulable.values()), key=turn):
            if turn(pod)[0] > monotonic() or len(unhelpable) >= _MAX_UNHELPABLE:
                return
            if not self._may_claim(pod):
                continue
            self._next_try[pod.uid] = monotonic() + _RECONSIDER_AFTER
            if (key := equivalence_class(pod)) in unhelpable:
                continue
            await self._cache.prepared([pod.scope])
            if (latest := snapshot.unschedulable.get(pod.uid)) is None:
                continue
            claims = [each.claim for each in self._held]
            if (claim := claim_for(latest, self._willing(), claims, snapshot)) is None:
                unhelpable.add(key)
            else:
                self._hold(claim)
            await asyncio.sleep(0)

    def _willing(self) -> list[FullPod]:
        active = [each.config for each in self.shared.planned.by_uid.values() if each.plan.groups]
        willing = [each for each in active if each.control.yield_to_non_preempting]
        return [pod for config in willing for pod in self.shared.pods_of(config)]

    def _hold(self, claim: Claim) -> None:
        self._held.append(_Held(claim, monotonic()))
        self._next_try[claim.pod.uid] = float("inf")
        for owner in {victim.owner_uid for victim in claim.victims}:
            self.shared.events.record(
                self.shared.planned.by_uid[owner].reference,
                OnlyInEvents.Yielded.name,
                f"Making room on {claim.node} for {claim.pod.namespace}/{claim.pod.name},"
                " which cannot preempt.",
            )

    def _publish(self) -> None:
        victims = [victim for held in self._held for victim in held.claim.victims]
        for uid in {*self._victims.by_uid, *(pod.owner_uid for pod in victims)}:
            self._victims.put(uid, tuple(pod for pod in victims if pod.owner_uid == uid) or None)


def _controller_of(pod: FullPod) -> str:
    return pod.owner_uid or pod.uid
