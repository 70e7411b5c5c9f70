"""What real pods have used up of the windows that do not refill.

A pod *claims* its share when it is created, which is before it can preempt, so no placeholder is
replaced in between. The share is *used* once the pod has a node or is gone.

Buffer pods go by requests, rounded up: three pods of half a core use two buffer pods of one. A
spare node is used when the first pod lands on it, or when the pods add up to a whole node.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain

from bufferop.api.config import BufferConfig
from bufferop.api.status import MAX_GROUPS, Status, UsedRoom
from bufferop.cluster.matching import Query
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.quantity import (
    CPU,
    MEMORY,
    PODS,
    Resources,
    accumulate,
    format_amount,
    parse_resources,
    raise_to,
)
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.group import Group, Groups, key_of
from bufferop.planning.key import GroupKey
from bufferop.planning.rules.schedules import used_since
from bufferop.planning.rules.size import Use, divide_rounding_up
from bufferop.planning.templates.workload_pod import pods_of, workload_of
from bufferop.scheduling.resources import insufficient


@dataclass
class _Tally:
    """Of one group. A new leader goes on from the stored figure, and also counts the pods anew."""

    counted_until: datetime | None = None
    """As it was stored."""
    continued: dict[str, int] = field(default_factory=dict)
    recounted: dict[str, int] = field(default_factory=dict)
    nodes: int = 0
    youngest: datetime | None = None

    def add(self, pod: Pod) -> None:
        accumulate(self.recounted, pod.requests)
        if self.counted_until is None or pod.created > self.counted_until:
            accumulate(self.continued, pod.requests)
        self.youngest = max(pod.created, self.youngest or pod.created)

    @property
    def requests(self) -> Resources:
        raise_to(larger := dict(self.continued), self.recounted)
        return larger


@dataclass
class _Opening:
    since: datetime
    groups: list[Group] = field(default_factory=list)
    keys: set[GroupKey] = field(default_factory=set)
    """Of all groups that it has had."""
    tallies: dict[GroupKey, _Tally] = field(default_factory=lambda: defaultdict(_Tally))
    counted: set[str] = field(default_factory=set)
    """The UIDs of those pods that still exist."""
    unbound: dict[str, Pod] = field(default_factory=dict)


class RoomUse:
    """Of one config."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._openings: dict[str, _Opening] = {}
        self._groups: Groups = {}
        self._owner = ""
        self._query = Query(None)
        self._is_copy = False
        self._anchored: dict[str, GroupKey] = {}
        """The nodes that have had a spare anchor, and no real pod since."""

    def refresh(
        self, config: BufferConfig, groups: Groups, status: Status, now: datetime
    ) -> Iterator[None]:
        """In short steps. Only a new opening or group has to look at the pods that exist."""
        if config.spec is None or not (config.spec.uses_room_up or self._openings):
            return
        # The first search for a window's latest opening can be long, and its answer is kept.
        for schedule in (each for each in config.spec.schedules if each.refill is False):
            yield
            used_since(schedule, now)
        snapshot, workload = self._snapshot, workload_of(config, self._snapshot)
        if config.workload_key and workload is None:
            # Its pods cannot be told from others. The count goes on later, from the status.
            self._openings, self._groups = {}, {}
            return
        selector = config.spec.buffer_pods.pod_selector
        self._query = (
            pods_of(workload)
            if workload
            else Query(None, selector.requirements() if selector else ())
        )
        self._owner, self._groups, self._is_copy = config.uid, groups, config.spec.copies_shape
        before, self._openings = self._openings, {}
        for name, (since, own) in _open_windows(groups, now).items():
            is_same = name in before and before[name].since == since
            self._openings[name] = before[name] if is_same else _resumed(name, since, status)
            self._openings[name].groups = own
        for opening in self._openings.values():
            yield from self._count_for_new_groups(opening)
        if any(each is not before.get(name) for name, each in self._openings.items()):
            self._anchored = {}
            for pod in chain(
                snapshot.owned_by(config.namespace, config.uid), snapshot.unschedulable.values()
            ):
                self.pod_changed(None, pod)
            for name in list(snapshot.nodes):
                yield
                for real in snapshot.info(name).workloads.values():
                    self.pod_changed(None, real)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> bool:
        """Return whether a size may have changed."""
        if not self._openings or (pod := new or old) is None:
            return False
        if isinstance(new, FullPod) and new.role is Role.ANCHOR and new.owner_uid == self._owner:
            if new.node and (key := key_of(new, self._groups, self._snapshot)).anchor == "spare":
                self._anchored[new.node] = key
            return False
        is_ours = pod.role is Role.WORKLOAD and self._query.picks(pod)
        openings = [e for e in self._openings.values() if is_ours and pod.created >= e.since]
        taken = self._anchored.pop(pod.node, None) if pod.role is Role.WORKLOAD else None
        return sum(self._count(each, pod, taken, is_gone=new is None) for each in openings) > 0

    def applied_to(self, groups: Groups) -> Groups:
        uses: dict[GroupKey, dict[str, Use]] = defaultdict(dict)
        for name, opening in self._openings.items():
            has_pods = any(each.key.is_buffer for each in opening.groups)
            for group in opening.groups:
                uses[group.key][name] = self._use(opening, group, has_buffer_pods=has_pods)
        if not uses:
            return groups
        return {key: replace(g, uses=uses[key]) if key in uses else g for key, g in groups.items()}

    def stored_in(self, status: Status) -> Status:
        entries = [
            UsedRoom(
                window=name,
                since=opening.since,
                type=key.type,
                pool=key.pool,
                domain=key.domain,
                requests={k: format_amount(k, v) for k, v in sorted(tally.requests.items())},
                nodes=tally.nodes or None,
                counted_until=tally.youngest,
            )
            for name, opening in self._openings.items()
            for key, tally in opening.tallies.items()
            if tally.youngest
        ][:MAX_GROUPS] or None
        if entries == status.used_room or not self._groups:
            return status
        return status.model_copy(update={"used_room": entries})

    def _count(self, opening: _Opening, pod: Pod, taken: GroupKey | None, *, is_gone: bool) -> bool:
        if pod.uid in opening.counted:
            opening.counted.difference_update([pod.uid] * is_gone)
            return False
        if not (pod.node or is_gone):
            return opening.unbound.setdefault(pod.uid, pod) is pod
        opening.unbound.pop(pod.uid, None)
        opening.counted.update([] if is_gone else [pod.uid])
        self._add(opening, opening.groups, pod, taken)
        return True

    def _count_for_new_groups(self, opening: _Opening) -> Iterator[None]:
        """A domain gets its group only after its first node, which may have pods by then."""
        new = [each for each in opening.groups if _tally_key(each) not in opening.keys]
        opening.keys.update(map(_tally_key, new))
        counted = set(opening.counted) if new else set()
        for name in list(self._snapshot.nodes) if counted else ():
            yield
            for pod in self._snapshot.info(name).workloads.values():
                if pod.uid in counted:
                    self._add(opening, new, pod, None)

    def _add(
        self, opening: _Opening, groups: list[Group], pod: Pod, taken: GroupKey | None
    ) -> None:
        node = self._snapshot.nodes.get(pod.node)
        for group in groups:
            if group.key.domain is None and group.key.is_buffer and self._query.namespace:
                counts = True
            elif node is None:
                counts = group.key.domain is None and self._could_use(pod, group)
            else:
                counts = group.template.scope.admits(node)
            if counts:
                (tally := opening.tallies[_tally_key(group)]).add(pod)
                tally.nodes += taken == group.key

    def _use(self, opening: _Opening, group: Group, *, has_buffer_pods: bool) -> Use:
        replicas: dict[object, list[Pod]] = defaultdict(list)
        for pod in opening.unbound.values():
            replicas[pod.scope, id(pod.requests)].append(pod)
        claiming = [
            e for pods in replicas.values() if self._could_use(pods[0], group) for e in pods
        ]
        tally = opening.tallies.get(_tally_key(group)) or _Tally()
        if not group.key.is_buffer:
            # Where buffer pods are used up too, the same requests must not count twice.
            whole = 0 if has_buffer_pods else self._whole_nodes(tally.requests, group)
            return Use(opening.since, max(tally.nodes, whole), len(claiming))
        total = dict(tally.requests)
        used = self._buffer_pods_for(total, group)
        for pod in claiming:
            accumulate(total, pod.requests)
        return Use(opening.since, used, self._buffer_pods_for(total, group) - used)

    def _could_use(self, pod: Pod, group: Group) -> bool:
        """A workload's own pods can always use its buffer pods, even in a pool with no node yet."""
        if self._query.namespace and group.key.is_buffer:
            return True
        snapshot = self._snapshot
        if not (nodes := list(snapshot.nodes_in(group.template.scope))):
            return pod.scope.selector == group.family_scope.selector
        sizes = (snapshot.info(each.name).capacity for each in nodes if pod.scope.admits(each))
        # The placeholders may be waiting for larger nodes than there are.
        held = {**pod.requests, **group.template.shape} if group.template.shape else {}
        return any(
            not (insufficient(pod.requests, e) and insufficient(pod.requests, held)) for e in sizes
        )

    def _buffer_pods_for(self, requests: Resources, group: Group) -> int:
        """A copy of a workload's pod stands for one replica, even if that is a little larger."""
        shape = group.template.shape
        pods = max((divide_rounding_up(requests.get(k, 0), v) for k, v in shape.items()), default=0)
        return min(pods, requests.get(PODS, 0)) if self._is_copy else pods

    def _whole_nodes(self, requests: Resources, group: Group) -> int:
        totals = self._snapshot.totals(group.template.scope)
        sizes = {
            k: v for k, v in totals.allocatable.items() if v and (k in (CPU, MEMORY) or "/" in k)
        }
        return max((requests.get(k, 0) * totals.usable // v for k, v in sizes.items()), default=0)


def _tally_key(group: Group) -> GroupKey:
    """What is used up stays so when another learned shape becomes the first."""
    return group.key.of_shape(1)


def _open_windows(groups: Groups, now: datetime) -> dict[str, tuple[datetime, list[Group]]]:
    """By name, each with the groups that it sizes. Of learned shapes, that is the first."""
    schedules = {each.name: each for group in groups.values() for each, _ in group.windows}
    windows = {
        name: (since, list[Group]())
        for name, each in schedules.items()
        if (since := used_since(each, now))
    }
    for group in (each for each in groups.values() if each.variant.is_first):
        for schedule, _ in group.windows:
            if schedule.name in windows:
                windows[schedule.name][1].append(group)
    return windows


def _resumed(window: str, since: datetime, status: Status) -> _Opening:
    opening = _Opening(since)
    for each in status.used_room or ():
        if (each.window, each.since) == (window, since):
            key = GroupKey(
                each.type, "spare" if each.type == "node-anchor" else None, each.pool, each.domain
            )
            until, requests = each.counted_until, parse_resources(each.requests)
            opening.tallies[key] = _Tally(until, requests, {}, each.nodes or 0, until)
    return opening
