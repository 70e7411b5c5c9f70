"""The free room that is there only because of a buffer, and whose it is.

It is what a placeholder has just left to a real pod, a node that is empty but for anchors, and what
the virtual pods of a CapacityBuffer stand on.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.quantity import Resources, accumulate, minus
from bufferop.runtime.clock import monotonic
from bufferop.scheduling.resources import insufficient

HELD_SECONDS = 120.0
"""By then the node that the first pod would have waited for is there, with room for the next."""


@dataclass
class _Held:
    owner_uid: str
    room: Resources
    until: float
    is_used: bool = False


class HeldRoom:
    def __init__(self) -> None:
        self._by_node: dict[str, list[_Held]] = {}
        self._virtual: dict[str, dict[str, list[FullPod]]] = {}
        """By the config's UID, and then by the node on which the model puts them."""

    def follow(self, owner_uid: str, virtual_pods: Iterable[FullPod]) -> None:
        self._virtual.pop(owner_uid, None)
        for pod in virtual_pods:
            self._virtual.setdefault(owner_uid, {}).setdefault(pod.node, []).append(pod)

    def vacated(self, placeholder: FullPod, info: NodeInfo) -> None:
        """The placeholder has gone for a real pod. `info` no longer has it."""
        keeps_node = placeholder.role is Role.ANCHOR and not info.workloads
        room = dict(info.free) if keeps_node else placeholder.requests
        self._add(info.node.name, placeholder.owner_uid, room)

    def refilled(self, placeholder: FullPod) -> None:
        """A placeholder has been bound, perhaps in room that one had left."""
        self._use(self._on(placeholder.node), placeholder.requests)

    def forget(self, node: str) -> None:
        self._by_node.pop(node, None)

    def taken_by(self, pod: Pod, info: NodeInfo, *, was_refused: bool) -> str | None:
        """The UID of the config whose room the pod took, if it did. `info` has the pod already."""
        name = info.node.name
        if len(info.workloads) == 1 and (anchor := _anchor_on(info)):
            self.forget(name)
            accumulate(whole := dict(info.free), pod.requests)
            self._add(name, anchor.owner_uid, whole)
        if not (held := self._on(name)):
            return None
        accumulate(unheld := _less(info.free, held), pod.requests)
        needed: Resources = insufficient(pod.requests, {k: max(0, v) for k, v in unheld.items()})
        if not needed and was_refused:
            # A port or anti-affinity was in its way, and not a lack of resources.
            held, needed = [each for each in held if not each.is_used], pod.requests
        return self._use(held, needed)

    def unheld(self, info: NodeInfo) -> Resources:
        """The free room that the node would have without any buffer."""
        if not info.workloads and _anchor_on(info):
            return {}
        return _less(info.free, held) if (held := self._on(info.node.name)) else info.free

    def _add(self, node: str, owner_uid: str, room: Resources) -> None:
        held = _Held(owner_uid, room, monotonic() + HELD_SECONDS)
        self._by_node[node] = [*self._current(node), held]

    def _current(self, node: str) -> list[_Held]:
        if (held := self._by_node.get(node)) is None:
            return []
        now = monotonic()
        if current := [each for each in held if each.until > now]:
            self._by_node[node] = current
        else:
            self.forget(node)
        return current

    def _on(self, node: str) -> list[_Held]:
        pods = [pod for each in self._virtual.values() for pod in each.get(node, ())]
        return self._current(node) + [_Held(pod.owner_uid, pod.requests, 0) for pod in pods]

    @staticmethod
    def _use(held: list[_Held], needed: Resources) -> str | None:
        """Take what is needed, first from the room that has most of it, and return its owner."""

        def covered(each: _Held) -> float:
            return sum(
                min(1, each.room.get(k, 0) / amount) for k, amount in needed.items() if amount
            )

        givers = sorted(filter(covered, held), key=covered, reverse=True)
        for each in givers:
            if given := {k: v for k in needed if (v := min(needed[k], each.room.get(k, 0)))}:
                each.room, each.is_used, needed = (
                    minus(each.room, given),
                    True,
                    minus(needed, given),
                )
        return givers[0].owner_uid if givers else None


def _anchor_on(info: NodeInfo) -> FullPod | None:
    for pod in info.placeholders.values():
        if pod.role is Role.ANCHOR and pod.owner_uid:
            return pod
    return None


def _less(room: Resources, held: Iterable[_Held]) -> dict[str, int]:
    rest = dict(room)
    for each in held:
        accumulate(rest, each.room, -1)
    return rest
