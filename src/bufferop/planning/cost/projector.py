"""What a buffer that is not there would do: its sizes, its cost, and the starts that it would save.

It stands in for the buffer of a config that only observes, and for the one that a config would
have with no budget. It takes nodes to come as fast as the last ones did, and to go as under
Cluster Autoscaler's defaults. Quotas, a pool's maximum and the operator's caps are left out.
"""

from collections import deque
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import chain
from math import ceil, inf
from typing import NamedTuple

from bufferop.adaptive.starts import Start
from bufferop.api.config import BufferConfig
from bufferop.api.status import GroupStatus, Projection
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.quantity import Resources, accumulate
from bufferop.cluster.scope import Scope
from bufferop.cluster.selectors import matches
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.cost.pool_model import AwaitedNode, PoolModel
from bufferop.planning.cost.tally import Tally
from bufferop.planning.diff.group_status import group_status
from bufferop.planning.groups.group import Group, Groups, families_of
from bufferop.planning.key import HOLD_ANCHORS, GroupKey
from bufferop.planning.rules.schedules import next_edge
from bufferop.planning.rules.size import divide_rounding_up
from bufferop.planning.sizing.cooldown import apply_cooldowns
from bufferop.planning.sizing.family import limited_sizes
from bufferop.scheduling.filters import conflict, lacks_room
from bufferop.scheduling.resources import count_fitting, insufficient
from bufferop.scheduling.scale_up import groups_like

_USUAL_BOOT, _LONGEST_BOOT = 180.0, 900.0
_BOOTS_TIMED = 15

_Rooms = dict[object, tuple[Node, dict[str, int]]]
"""What is left on nodes, real or not, as the placeholders are put on them."""


class _Waiting(NamedTuple):
    pool: PoolModel
    node: AwaitedNode
    requests: Resources
    is_covered: bool
    is_first: bool
    """It needed a node of its own, so it waits for all of that node's time."""


class Projector:
    def __init__(self, snapshot: Snapshot, stored: Projection | None, now: datetime) -> None:
        self.tally = Tally(stored, now)
        self.sizes: dict[GroupKey, GroupStatus] = {}
        self.per_month = self.needs_per_month = 0.0
        """The cost of the nodes that it would have now, and of those that it would ask for."""
        self.due = inf
        """When these may change, although the cluster is the same."""
        self.next_edge = inf
        """When a window next opens or closes."""
        self._snapshot = snapshot
        self._groups: list[Group] = []
        self._pools: dict[Scope, PoolModel] = {}
        self._waiting: dict[str, _Waiting] = {}
        self._boots: deque[float] = deque(maxlen=_BOOTS_TIMED)
        self._needs: dict[GroupKey, float] = {}
        """What the nodes cost that each group has no room without."""
        self._layout: object = None
        self._is_new = True

    @property
    def scopes(self) -> set[Scope]:
        return {group.template.scope for group in self._groups}

    @property
    def knows_its_nodes(self) -> bool:
        """A buffer pod's requests stand in for a node that was never seen, but no anchor's do."""
        spares = (each for each in self._groups if each.key.anchor == "spare")
        scopes = {each.template.scope for each in spares if self.sizes[each.key].target}
        return all(pool.node.node.name for scope, pool in self._pools.items() if scope in scopes)

    @property
    def boot(self) -> float:
        """The upper quartile: a pod that comes while a node is on its way sees only a part."""
        times = sorted(self._boots) or [_USUAL_BOOT]
        return times[len(times) * 3 // 4]

    def needs_of(self, groups: Groups, now: datetime) -> float:
        """`needs_per_month` if the groups had these smaller sizes, taken in proportion."""
        return sum(
            cost * min(1, groups[key].size(self._snapshot, now).wanted / self.sizes[key].target)
            for key, cost in self._needs.items()
            if cost and key in groups
        )

    def resize(self, config: BufferConfig, groups: Groups, now: datetime) -> None:
        sizes, waits = {}, []
        for family in families_of(groups).values():
            limited = limited_sizes(family, self._snapshot, self.sizes, now)
            for group, size in zip(family, limited, strict=True):
                last = self.sizes.get(group.key)
                target = apply_cooldowns(size, last, config.control, now, may_fall=True)
                sizes[group.key] = group_status(group.key, target, ())
                waits += [target.wait.until.timestamp()] if target.wait else []
        edges = (next_edge(each, now) for group in groups.values() for each, _ in group.windows)
        self.next_edge = min((each.timestamp() for each in edges), default=inf)
        self.due = min([self.next_edge, *waits])
        self.sizes, self._groups = sizes, [each for each in groups.values() if each.can_have_pods]

    def count_nodes(
        self, config: BufferConfig, charged: Collection[str], now: float, *, is_off: bool
    ) -> Iterator[None]:
        """After `resize`, in short steps. A buffer that `is_off` has no placeholders for now.

        The `charged` nodes are there only for the buffer that the config really has.
        """
        self.tally.add_cost(self.per_month, now)
        by_scope: dict[Scope, list[Group]] = {}
        for group in self._groups:
            by_scope.setdefault(group.template.scope, []).append(group)
        yield from self._find_pools(by_scope)
        pricing, rooms = config.spec and config.spec.pricing, _Rooms()
        # A buffer that was there before this process has its nodes already.
        boot = 0 if self._is_new else self.boot
        per_month = needs_per_month = 0.0
        self._needs = {}
        for scope, pool in self._pools.items():
            used = usable = len(pool.awaited)
            ours = 0
            for node in list(self._snapshot.nodes_in(scope)):
                yield
                usable += node.usable
                if node.usable and self._add_room(node, config.uid, rooms):
                    used, ours = used + 1, ours + (node.name in charged)
            rooms |= {each: (pool.node.node, dict(each.room)) for each in pool.awaited}
            groups = [] if is_off else by_scope[scope]
            least = {each.key: self._nodes_for(each, pool, rooms) for each in groups}
            needed = used + pool.keep(sum(least.values()), self._most_nodes(groups, pool), used)
            holds = any(each.key == HOLD_ANCHORS for each in groups)
            needed = max(needed, usable * holds)
            pool.without.follow(used - ours, boot, now)
            pool.with_buffer.follow(needed, boot, now, shrinks=not holds)
            price = pricing.per_month(pool.node.node.allocatable) if pricing else 0
            per_month += price * pool.extra(now)
            needs_per_month += price * (needed - used)
            self._needs |= {key: price * nodes for key, nodes in least.items()}
            self.due = min(self.due, pool.without.due(now), pool.with_buffer.due(now))
        self.per_month, self.needs_per_month, self._is_new = per_month, needs_per_month, False

    def pod_changed(
        self, old: Pod | None, new: Pod | None, start: Start | None, now: float
    ) -> bool:
        """Return whether this is the start of a pod that would have found room in the buffer."""
        if start is None:
            if isinstance(new, FullPod) and new.needs_a_new_node and new.uid not in self._waiting:
                self._refused(new, now)
            return False
        if waiting := self._waiting.pop(start.pod.uid, None):
            waiting.pool.remove(waiting.requests, waiting.node)
            if waiting.is_first and start.node_wait and start.node_wait <= _LONGEST_BOOT:
                self._boots.append(start.node_wait)
        is_covered = waiting is not None and waiting.is_covered
        if self._serves(start.pod, waiting):
            self.tally.add_start(waited=start.waited, would_wait=start.waited and not is_covered)
        return is_covered

    def _refused(self, pod: FullPod, now: float) -> None:
        if pod.role is not Role.WORKLOAD or not lacks_room(pod):
            return
        options = []
        for scope, pool in self._pools.items():
            if pod.scope.admits(pool.node.node) and not insufficient(
                pod.requests, pool.node.capacity
            ):
                empty = pool.with_buffer.ready(now) - self._snapshot.totals(scope).usable
                options.append((pool.place_for(pod.requests) < empty, pool))
        if options:
            has_room, pool = max(options, key=lambda each: each[0])
            node, is_covered = pool.add(pod.requests), has_room and self._outranks(pod)
            self._waiting[pod.uid] = _Waiting(pool, node, pod.requests, is_covered, node.pods == 1)

    def _outranks(self, pod: Pod) -> bool:
        classes = self._snapshot.priority_classes
        ours = (classes.get(group.template.priority_class) for group in self._groups)
        return any(each is not None and pod.priority > each.value for each in ours)

    def _serves(self, pod: Pod, waiting: _Waiting | None) -> bool:
        """A pod that gave up has no node, and counts if one of these pools could have taken it."""
        node = self._snapshot.nodes.get(pod.node)
        return pod.role is Role.WORKLOAD and any(
            matches(group.pod_selector, pod.labels)
            and (self._snapshot.admits(group.template.scope, node) if node else waiting)
            for group in self._groups
        )

    def _find_pools(self, by_scope: dict[Scope, list[Group]]) -> Iterator[None]:
        """A new node is like the commonest that would do. A pool at zero keeps its last."""
        if self._layout is self._snapshot.layout and self._pools.keys() == by_scope.keys():
            return
        self._layout, pools = self._snapshot.layout, {}
        for scope, groups in by_scope.items():
            yield
            shapes = [group.template.record("").requests for group in groups]
            pool = pools[scope] = self._pools.get(scope) or PoolModel(shapes[0])
            kinds = [each.template for each in groups_like(self._snapshot.usable_nodes(scope))]
            fitting = (e for e in kinds if not any(insufficient(s, e.capacity) for s in shapes))
            pool.node = next(chain(fitting, kinds), pool.node)
        self._pools = pools

    def _add_room(self, node: Node, owner_uid: str, rooms: _Rooms) -> bool:
        """Return whether the node is in use by others than this config."""
        info = self._snapshot.info(node.name)
        others = [pod for pod in info.placeholders.values() if pod.owner_uid != owner_uid]
        if (is_used := bool(info.workloads or others)) and node.name not in rooms:
            rooms[node.name] = node, (room := dict(info.available))
            for pod in others:
                accumulate(room, pod.requests, -1)
        return is_used

    def _most_nodes(self, groups: list[Group], pool: PoolModel) -> int:
        """Those that the placeholders alone fill to over a half."""
        total: dict[str, int] = {}
        spares = 0
        for group in groups:
            target = self.sizes[group.key].target
            spares += target * (group.key.anchor == "spare")
            accumulate(total, group.template.requests, target * group.key.is_buffer)
        sizes = pool.node.capacity
        nodes = max((total[name] / sizes[name] for name in total if sizes.get(name)), default=0)
        return spares + ceil(nodes - 0.5)

    def _nodes_for(self, group: Group, pool: PoolModel, rooms: _Rooms) -> int:
        """Put a group's placeholders in the rooms, and return how many more nodes they need."""
        left = self.sizes[group.key].target
        if not (group.key.is_buffer and left):
            return left if group.key.anchor == "spare" else 0
        pod, scope = group.template.record(""), group.template.scope
        most = 1 if conflict(pod, pod) else left
        for node, room in rooms.values():
            if left and not insufficient(pod.requests, room) and scope.admits(node):
                pods = min(count_fitting(pod.requests, [room]), most, left)
                accumulate(room, pod.requests, -pods)
                left -= pods
        if not (left and (each := min(count_fitting(pod.requests, [pool.node.capacity]), most))):
            return 0
        nodes = divide_rounding_up(left, each)
        rooms[group.key] = pool.node.node, (last := dict(pool.node.capacity))
        accumulate(last, pod.requests, (nodes - 1) * each - left)
        return nodes
