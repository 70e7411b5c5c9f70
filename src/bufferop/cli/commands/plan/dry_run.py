"""Carrying edits out on a copy of the cluster, until nothing is left to do.

The operator's part is its own planner, step by step. The rest is an estimate: pods are packed
tightly, and a new node is a copy of the commonest one that would do.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import Any

from msgspec.structs import asdict, replace

from bufferop.cluster.node import HOSTNAME_LABEL, Node
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.virtual import is_taken_up
from bufferop.planning.groups.group import key_of
from bufferop.planning.inputs import Inputs
from bufferop.planning.key import GroupKey
from bufferop.planning.memory import Memory
from bufferop.planning.plan import plan
from bufferop.scheduling.scale_up import estimate_scale_up, groups_like
from bufferop.scheduling.virtual_pods import place_virtual_pods
from bufferop.simulation.cluster import VirtualCluster

# A roll takes about twenty. Only a rule that feeds on its own nodes can take more.
_MAX_STEPS = 300


@dataclass
class Progress:
    """One config in a dry run, and what has been done for it so far."""

    memory: Memory
    created: Counter[GroupKey] = field(default_factory=Counter)
    deleted: Counter[GroupKey] = field(default_factory=Counter)
    new_nodes: list[Node] = field(default_factory=list)
    left_nodes: set[str] = field(default_factory=set)


def occupy_virtual_room(snapshot: Snapshot) -> None:
    """Put a pod where each virtual one is: the autoscaler buys again what is taken from them."""
    capacity = snapshot.capacity
    for buffer in filter(is_taken_up, capacity.buffers.values()):
        if template := capacity.templates.get((buffer.namespace, buffer.accepted_template)):
            fields: dict[str, Any] = {"role": Role.BUFFER, "owner_uid": buffer.uid}
            pod = FullPod(**asdict(template.pod) | fields)
            nodes = place_virtual_pods(pod, buffer.accepted_replicas, (), snapshot)
            for index, node in enumerate(nodes):
                snapshot.change_pod(None, replace(pod, uid=f"{buffer.uid} {index}", node=node))


class DryRun:
    def __init__(self, configs: Sequence[Progress], snapshot: Snapshot, now: datetime) -> None:
        """The snapshot is changed, and describes no real cluster afterwards."""
        self._configs = {each.memory.config.uid: each for each in configs}
        self._snapshot, self._now = snapshot, now
        # The space keeps these apart from every real name and UID.
        self._names = (f"planned {serial}" for serial in count())
        pods = [
            pod
            for each in configs
            for pod in snapshot.owned_by(each.memory.config.namespace, each.memory.config.uid)
        ]
        self._cluster = VirtualCluster(snapshot, now.timestamp(), pods, pack=True)
        for pod in pods:
            if pod.node and not (pod.finished or pod.status_message):
                self._cluster.put(replace(pod, running=True))

    def run(self, inputs_of: Callable[[Memory], Inputs]) -> None:
        """No time passes, so no cooldown ends."""
        for _ in range(_MAX_STEPS):
            wrote = [self._reconcile(each, inputs_of) for each in self._configs.values()]
            bound = self._cluster.schedule()
            while self._scale_up() and self._cluster.schedule():
                bound = True
            if not (bound or any(wrote)):
                return

    def _reconcile(self, each: Progress, inputs_of: Callable[[Memory], Inputs]) -> bool:
        memory = each.memory.refreshed(self._now)
        memory.remember(planned := plan(inputs_of(memory)))
        each.created.update({key: len(one.writes.create) for key, one in planned.groups.items()})
        each.deleted.update(key_of(pod, memory.groups, self._snapshot) for pod in planned.deletes)
        each.left_nodes.update(pod.node for pod in planned.deletes)
        self._cluster.apply(planned)
        return planned.has_writes

    def _scale_up(self) -> bool:
        """Add nodes for the first Pending pods that any would help."""
        for pods in self._cluster.scheduler.pending():
            if not pods[0].scope.pinned_node:
                groups = groups_like(self._snapshot.usable_nodes(pods[0].scope))
                added = estimate_scale_up(pods, groups).add
                nodes = [self._add_copy(self._snapshot.info(name)) for name in added.elements()]
                self._configs[pods[0].owner_uid].new_nodes += nodes
                if nodes:
                    return True
        return False

    def _add_copy(self, model: NodeInfo) -> Node:
        name = next(self._names)
        labels = {**model.node.labels, HOSTNAME_LABEL: name}
        node = replace(model.node, uid=name, name=name, labels=labels)
        self._cluster.change_node(None, node)
        for pod in model.daemons.values():
            self._snapshot.change_pod(None, replace(pod, uid=next(self._names), node=name))
        return node
