"""The reason for a wait: that of the buffer which came closest to starting the pod.

The scheduler's refusal overrules the model. Where the model sees room, or the scheduler names a
cause that is not modelled, the reason is Other and the scheduler is quoted.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from bufferop.cluster.node import HOSTNAME_LABEL
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.snapshot import Snapshot
from bufferop.diagnosis.buffer import Buffer, Offer
from bufferop.diagnosis.fix import fix_for
from bufferop.diagnosis.reach import TAINTS, Reach, in_words
from bufferop.diagnosis.verdict import REASONS, Fix, Reason, Verdict, Waiting
from bufferop.planning.policy import Policy
from bufferop.scheduling.filters import lacks_room
from bufferop.scheduling.resources import insufficient
from bufferop.scheduling.room import not_retried_on, room_by_node, unmodelled
from bufferop.scheduling.topology import lost_domains
from bufferop.status.effective.room import about_lost_domains
from bufferop.status.ready.causes import scheduler_says

_LACKS_A_PLACE = re.compile("affinity/selector|taint|topology spread|anti-affinity|unschedulable")
_VOLUME_IS_ELSEWHERE = re.compile("olume('s)? node affinity|volume zone")
_NO_BUFFER_HELPS = Fix("No buffer would have helped. Remove the cause that the scheduler names.")
_RANKS = {True: 0, None: 1, False: 2}


class Diagnosis:
    """Each step visits every node. The snapshot may change between them."""

    def __init__(self, waiting: Waiting, snapshot: Snapshot, policy: Policy) -> None:
        self._waiting = waiting
        self._pod = waiting.pod
        self._policy = policy
        self._reach = Reach(waiting.pod, snapshot)
        self._found: list[tuple[Reason, Offer, str]] = []

    def has_room(self, buffers: Sequence[Buffer]) -> bool:
        """If so, the pod is about to start, or waits for something that is not modelled."""
        rooms = room_by_node(self._pod, self._reach.snapshot, immovable_for(self._pod, buffers))
        return any(self._reach.key_against(info.node) is None for info in rooms)

    def despite_room(self) -> Verdict:
        pod = self._pod
        words = f" {scheduler_says(pod)}" if isinstance(pod, FullPod) else ""
        if _VOLUME_IS_ELSEWHERE.search(words):
            fix = "For zonal disks, set bufferPods.per to the zone, so that each zone has room."
            return Verdict("Topology", None, f"There is no room near its volume.{words}", Fix(fix))
        cause = f"By all that bufferop models there is room for it.{_caveat(pod)}{words}"
        return Verdict("Other", None, cause, _NO_BUFFER_HELPS)

    def consider(self, buffer: Buffer) -> None:
        if (offer := Offer.of(buffer, self._reach)) is not None:
            reason, cause = self._reason_against(offer)
            self._found.append((reason, offer, cause))

    def conclude(self, now: datetime) -> Verdict:
        """For a pod that has no room, once every buffer has been considered."""
        if other := self._beyond_buffers():
            return other

        def distance(found: tuple[Reason, Offer, str]) -> tuple[object, ...]:
            reason, buffer = found[0], found[1].buffer
            is_for = buffer.is_for(self._waiting)
            # A config that only observes is named only if no live one is for the pod.
            rank = is_for is False, buffer.config.observes, _RANKS[is_for]
            return rank, REASONS.index(reason), not buffer.key.is_buffer, str(buffer.config)

        if self._found:
            reason, offer, cause = min(self._found, key=distance)
        else:
            reason, offer, cause = "NoBuffer", None, "No buffer is on nodes that it may use."
        fix = fix_for(self._waiting, self._reach, reason, offer, self._policy, now)
        config = str(offer.buffer.config) if offer else None
        return Verdict(reason, config, cause + _caveat(self._pod), fix)

    def among(self, buffers: Iterable[Buffer], now: datetime) -> Verdict:
        """`consider` and `conclude` in one step."""
        for buffer in buffers:
            self.consider(buffer)
        return self.conclude(now)

    def _beyond_buffers(self) -> Verdict | None:
        pod = self._pod
        if pod.scope.pinned_node:
            cause = f"It is tied to node {pod.scope.pinned_node}, which has no room for it."
            return Verdict("Other", None, cause, Fix("Free that node, or let the pod use others."))
        if isinstance(pod, FullPod) and not _lacks_a_node(pod):
            return Verdict("Other", None, scheduler_says(pod), _NO_BUFFER_HELPS)
        if found := lost_domains(pod, self._reach.snapshot):
            usable = self._reach.snapshot.usable_nodes(pod.scope)
            if not any(self._reach.could_use_one_like(info.node) for info in usable):
                cause, fix = about_lost_domains(*found)
                return Verdict("Topology", None, cause, Fix(fix))
        for info in not_retried_on(pod, self._reach.snapshot):
            if not insufficient(pod.requests, info.available):
                return Verdict(
                    "Other",
                    None,
                    "Only a placeholder's anti-affinity keeps it from a node. The scheduler of"
                    " Kubernetes 1.32 to 1.35 does not try such a pod again after it preempts.",
                    Fix("Do what SchedulerMayDelayFirstPods says, in the config's status."),
                )
        return None

    def _reason_against(self, offer: Offer) -> tuple[Reason, str]:
        buffer, reach, needed = offer.buffer, self._reach, offer.per_pod
        name = f"{buffer.key} of {buffer.config}"
        if self._policy.suspends(buffer.config):
            return "NoBuffer", f"{buffer.config} is suspended."
        if buffer.config.observes:
            return "NoBuffer", f"{buffer.config} only observes."
        if buffer.status.is_budget_spent:
            return "NoBuffer", f"{buffer.config} has spent its budget."
        if not (offer.target or offer.held):
            if used := sum(buffer.status_of(each).used or 0 for each in offer.groups):
                return "BufferExhausted", f"All {used} {name} are used up, and do not refill."
            return "NoBuffer", f"The target for the {name} is 0."
        if why := _cannot_preempt(self._pod, buffer, reach.snapshot):
            return "CannotPreempt", f"It {why}, so it cannot take the room of the {name}."
        is_larger = insufficient(reach.requests, offer.shape)
        if reach.outgrown or (is_larger and (needed > offer.target or offer.held[None] >= needed)):
            asked = {each: reach.requests[each] for each in is_larger or reach.outgrown}
            has = {each: offer.shape[each] for each in asked if offer.shape.get(each, 0) > 0}
            cause = f"It requests {in_words(asked)}, and each of the {name} holds {in_words(has)}."
            return "LargerThanBuffer", cause + (" No node has enough of them." if has else "")
        closed = {key: count for key, count in offer.held.items() if key is not None}
        if not offer.groups or sum(closed.values()) >= needed:
            keys = closed or {reach.key_against(offer.nodes[0]) or HOSTNAME_LABEL: 0}
            return self._elsewhere(name, max(sorted(keys), key=keys.__getitem__))
        domain = offer.groups[0].key.domain if len(offer.groups) == 1 else None
        name = f"{buffer.key.in_domain(domain)} of {buffer.config}"
        held = offer.held[None]
        left = f": {held} of {offer.target} hold room" if held < offer.target else ""
        left += _about_its_size(reach, offer) if is_larger else ""
        if held < offer.target and (blocker := buffer.blocker):
            return "BufferExhausted", f"The {name} are kept from filling by {blocker.reason}{left}."
        return "BufferExhausted", f"The {name} are used up or not refilled yet{left}."

    def _elsewhere(self, name: str, key: str) -> tuple[Reason, str]:
        lead = f"The {name} hold room, but on nodes"
        if key == TAINTS:
            return "NoBuffer", f"{lead} whose taints it does not tolerate."
        if key in self._reach.closed.keys:
            return "Topology", f"{lead} that its spread or anti-affinity over {key} rules out."
        if key == HOSTNAME_LABEL and self._pod.placement.host_ports:
            return "Topology", f"{lead} where its host ports are taken."
        # A selector on a zone is about topology. Any other chooses a pool, which has no buffer.
        reason: Reason = "Topology" if key.startswith("topology.") else "NoBuffer"
        return reason, f"{lead} that its selector on {key} rules out."


def immovable_for(pod: Pod, buffers: Sequence[Buffer]) -> Collection[str]:
    return {each.config.uid for each in buffers if each.ignores(pod)}


def _about_its_size(reach: Reach, offer: Offer) -> str:
    names = insufficient(reach.requests, offer.shape)
    asked, has = (
        {name: each.get(name, 0) for name in names} for each in (reach.requests, offer.shape)
    )
    return f". It requests {in_words(asked)}, and each of them holds only {in_words(has)}"


def _lacks_a_node(pod: FullPod) -> bool:
    """By the scheduler's own words, if it has said any."""
    words = pod.status_message
    return not words or lacks_room(pod) or bool(_LACKS_A_PLACE.search(words))


def _cannot_preempt(pod: Pod, buffer: Buffer, snapshot: Snapshot) -> str | None:
    if (priority := buffer.priority(snapshot)) is not None and pod.priority <= priority:
        return f"has priority {pod.priority}, which is not above {priority}"
    if not buffer.ignores(pod):
        return None
    scheduler = pod.placement.scheduler_name
    is_foreign = scheduler != buffer.scheduler
    return f"uses the scheduler {scheduler}" if is_foreign else "has preemptionPolicy Never"


def _caveat(pod: Pod) -> str:
    constraints = " and ".join(unmodelled(pod))
    return f" It also has {constraints}, which bufferop does not model." if constraints else ""
