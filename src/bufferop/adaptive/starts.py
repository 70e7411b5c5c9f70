"""Telling, from the changes of pods and nodes, which workload pods start at once."""

from math import inf
from typing import NamedTuple

from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Pod, Role

# A pod that preempts is unschedulable until its next try, which is at most 10 s away.
LONGEST_PREEMPTION = 15.0


class Start(NamedTuple):
    """The end of a pod's wait for a place. It has no node if it was deleted first."""

    pod: Pod
    wait: float
    """Seconds since the pod appeared."""
    waited: bool
    """Whether that was more than scheduling and preempting take."""
    node_wait: float | None
    """Seconds from the scheduler's refusal until its node came, if that came afterwards."""
    for_budget: bool = False
    """It waited only because a budget kept the buffer smaller than its goal called for."""


class StartTracker:
    """Times are seconds on any one clock."""

    def __init__(self) -> None:
        self._appeared: dict[str, float] = {}
        self._refused: dict[str, float] = {}
        self._usable_since: dict[str, float] = {}
        self._starting: set[str] = set()

    def node_changed(self, old: Node | None, new: Node | None, now: float) -> None:
        if new is not None and new.starting:
            self._starting.add(new.name)
        elif old is not None:
            self._starting.discard(old.name)
        if new is not None and new.usable:
            self._usable_since.setdefault(new.name, now)
        elif old is not None:
            self._usable_since.pop(old.name, None)

    def pod_changed(self, old: Pod | None, new: Pod | None, now: float) -> Start | None:
        """Placeholders have starts too. A pod that is bound when it is first seen has none."""
        if new is not None and not new.node:
            self._appeared.setdefault(new.uid, now)
            if isinstance(new, FullPod) and new.unschedulable:
                self._refused.setdefault(new.uid, now)
            return None
        if old is None or old.node:
            return None
        wait, refused = now - self._appeared.pop(old.uid, now), self._refused.pop(old.uid, None)
        if old.role is Role.DAEMON or (new is None and refused is None):
            return None
        if new is None or refused is None:
            return Start(new or old, wait, new is None, None)
        # The scheduler binds as soon as the taints are gone, and Karpenter labels the node later.
        came = now if new.node in self._starting else self._usable_since.get(new.node, inf)
        node_wait = came - refused
        waited = node_wait > 0 or now - refused > LONGEST_PREEMPTION
        return Start(new, wait, waited, node_wait if 0 < node_wait < inf else None)
