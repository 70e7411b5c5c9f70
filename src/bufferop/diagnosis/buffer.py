"""One family of a config's groups, and what it has to offer a given pod."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from bufferop.api.config import BufferConfig
from bufferop.api.placeholder import can_overcommit
from bufferop.api.spec import Spec
from bufferop.api.status import Condition, GroupStatus, Status
from bufferop.cluster.node import HEALTH_TAINTS, Node, Taint
from bufferop.cluster.placement import DEFAULT_SCHEDULER
from bufferop.cluster.pod import FullPod, Pod
from bufferop.cluster.quantity import Resources
from bufferop.cluster.scope import Scope, alternatives
from bufferop.cluster.selectors import matches
from bufferop.cluster.snapshot import Snapshot
from bufferop.diagnosis.reach import Reach
from bufferop.diagnosis.verdict import Waiting
from bufferop.planning.diff.group_status import unsized
from bufferop.planning.groups.group import Group, Groups, by_group, families_of
from bufferop.planning.key import HOLD_ANCHORS, GroupKey
from bufferop.planning.rules.size import divide_rounding_up

NEVER_ENOUGH = 2**63
"""How many placeholders hold a device that they do not request."""
_PASSING = ("WaitingForNodes", "Suspended")


@dataclass(frozen=True)
class Buffer:
    config: BufferConfig
    spec: Spec
    status: Status
    key: GroupKey
    groups: Sequence[Group]
    pods: Mapping[GroupKey, Sequence[FullPod]]

    def status_of(self, group: Group) -> GroupStatus:
        found = (each for each in self.status.groups if GroupKey.of(each) == group.key)
        return next(found, None) or unsized(group.key, "")

    def is_for(self, waiting: Waiting) -> bool | None:
        """None if the config names no pods."""
        pod, selector = waiting.pod, self.groups[0].pod_selector
        if self.key.is_buffer and (named := self.config.workload_key):
            return named[1:] == (waiting.workload or ("", pod.namespace, pod.owner))[1:]
        return matches(selector, pod.labels) if selector else None

    def priority(self, snapshot: Snapshot) -> int | None:
        """None for virtual pods, and while the class is missing."""
        chosen = snapshot.priority_classes.get(self.groups[0].template.priority_class)
        return None if chosen is None or self.groups[0].is_virtual else chosen.value

    @property
    def scheduler(self) -> str:
        return str(self.groups[0].template.spec.get("schedulerName", DEFAULT_SCHEDULER))

    @property
    def blocker(self) -> Condition | None:
        """What keeps it from filling, and would keep a larger one from that too."""
        for each in self.status.conditions:
            is_stuck = each.status == "False" and each.reason not in _PASSING
            is_capped = each.reason == "OperatorCap" or (
                each.reason == "Budget" and not self.config.observes
            )
            if (each.type in ("Valid", "Ready") and is_stuck) or is_capped:
                return each
        return None

    def ignores(self, pod: Pod) -> bool:
        """Whether its placeholders keep their room from the pod, even if that outranks them."""
        gives_way = pod.placement.preempts or self.spec.control.yield_to_non_preempting
        is_heard = gives_way and self.scheduler == pod.placement.scheduler_name
        return not (is_heard or self.groups[0].is_virtual)


def buffers_of(
    config: BufferConfig, status: Status, groups: Groups, snapshot: Snapshot
) -> Iterator[Buffer]:
    """Hold anchors promise no room, and neither do buffer pods that have no shape."""
    pods = by_group(snapshot.owned_by(config.namespace, config.uid), groups, snapshot)
    for key, family in families_of(groups).items():
        shaped = [each for each in family if each.template.shape or not key.is_buffer]
        if config.spec and shaped and key != HOLD_ANCHORS:
            yield Buffer(config, config.spec, status, key, shaped, pods)


@dataclass(frozen=True)
class Offer:
    buffer: Buffer
    nodes: Sequence[Node]
    """Those in its scope and in the pod's."""
    groups: Sequence[Group]
    """Those in a domain that the pod may use, and of the shape that suits it best."""
    shape: Resources
    """The room that one placeholder holds."""
    per_pod: int
    """How many placeholders add up to the pod."""
    held: Counter[str | None]
    """The placeholders that have a node, by the key that keeps the pod off it."""

    @classmethod
    def of(cls, buffer: Buffer, reach: Reach) -> Self | None:
        """None if the two have no nodes in common."""
        shared = {group.key: _shared_nodes(group.template.scope, reach) for group in buffer.groups}
        if not (related := [group for group in buffer.groups if shared[group.key]]):
            return None
        nodes = [node for group in related for node in shared[group.key]]
        groups = [g for g in related if any(map(reach.could_use_one_like, shared[g.key]))]
        if buffer.key.is_buffer:
            shapes = [group.template.shape for group in groups or related]
            shape = min(shapes, key=lambda each: _adding_up_to(reach.requests, each))
            groups = [group for group in groups if group.template.shape == shape]
        holding = [node for group in groups for node in _holding_nodes(buffer, group, reach)]
        if not buffer.key.is_buffer:
            usable = [node for node in holding if reach.key_against(node) is None]
            shape = reach.largest_of(usable or nodes) or reach.requests
        held = Counter(map(reach.key_against, holding))
        for group in filter(lambda each: each.is_virtual, groups):
            # Nobody knows which node a virtual pod is on. The one that is closed is assumed.
            keys = filter(None, map(reach.key_against, shared[group.key]))
            held[next(keys, None)] += buffer.status_of(group).ready
        return cls(buffer, nodes, groups, shape, _adding_up_to(reach.requests, shape), held)

    @property
    def target(self) -> int:
        return sum(self.buffer.status_of(each).target for each in self.groups or self.buffer.groups)


def _shared_nodes(scope: Scope, reach: Reach) -> list[Node]:
    nodes = list(reach.snapshot.nodes_in(scope))
    if not nodes:
        return [node for node in _imagined_nodes(scope) if reach.pod.scope.admits(node)]
    return [node for node in nodes if node.name in reach.nodes]


def _imagined_nodes(scope: Scope) -> Iterator[Node]:
    """For a pool at zero: nodes with the labels that are asked for, and the taints tolerated."""
    taints = tuple(
        Taint(each.key, each.effect or "NoSchedule", each.value)
        for each in scope.tolerations
        if each.key and each.key not in HEALTH_TAINTS
    )
    for selector in alternatives(scope):
        labels = {each.key: each.values[0] for each in selector if each.operator == "In"}
        yield Node("", "", labels, {}, taints)


def _holding_nodes(buffer: Buffer, group: Group, reach: Reach) -> Iterable[Node]:
    """One for each placeholder that holds room."""
    pods = [pod for pod in buffer.pods.get(group.key, ()) if not pod.terminating]
    infos = (reach.snapshot.info(pod.node) for pod in pods)
    return [i.node for i in infos if i.node.usable and (group.key.is_buffer or i.is_spare)]


def _adding_up_to(requests: Resources, shape: Resources) -> int:
    """A resource that the shape leaves out is taken to be plentiful, unless it is a device."""
    counts = [
        divide_rounding_up(amount, shape[name]) if shape.get(name, 0) > 0 else NEVER_ENOUGH
        for name, amount in requests.items()
        if name in shape or not can_overcommit(name)
    ]
    return max(counts, default=1)
