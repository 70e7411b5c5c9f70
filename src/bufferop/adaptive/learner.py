"""From what happens in a cluster to one buffer's history.

It learns only from what a buffer could have changed. It ignores:

- a pod that lacked something other than room
- a pod whose priority is too low to take a buffer pod's place
- a wait far longer than a node takes, and the misses around it: no nodes were to be had
- the successors of pods whose node was lost or drained
- where it learns placement, a pod that is pinned to a node, runs where no buffer pod may, or
  could not take a buffer pod's room, as under another scheduler
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappush, heappushpop
from math import inf

from bufferop.adaptive.buffer import LearnedBuffer
from bufferop.adaptive.demand import BRIEF, LONGEST_NODE_SECONDS, Demand
from bufferop.adaptive.dormancy import Dormancy
from bufferop.adaptive.forecast import HOUR, LONG_MEMORY, WAVE, Outlook
from bufferop.adaptive.history import History
from bufferop.adaptive.needs import Rises
from bufferop.adaptive.places import can_hold_room
from bufferop.adaptive.shaper import Shaper, for_shape
from bufferop.adaptive.shapes import Shape, cost_of, size_in
from bufferop.adaptive.starts import Start
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Pod, Role
from bufferop.cluster.selectors import matches
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.filters import lacks_room
from bufferop.scheduling.resources import insufficient

# Kubernetes evicts a lost node's pods after 5 minutes, and a drain can take as long again.
_SUCCESSORS_COME_WITHIN = 900.0
# A pod that requests nothing still takes a slot.
_SMALLEST_POD = 0.01
_PODS_RECALLED = 500
# Ages make a rollout look like a burst of all its pods. By default it adds this share at a time.
_SURGE = 0.25


@dataclass
class _Recent:
    """What is remembered of one shape's last minutes."""

    shape: Shape
    rises: Rises = field(default_factory=Rises)
    outlook: Outlook | None = None
    """That of the last wave."""
    outage_until: float = -inf
    node_timed_at: float = -inf


class Learner:
    """It must be told of every change, after the snapshot. Times are Unix time."""

    def __init__(self, buffer: LearnedBuffer, history: History, snapshot: Snapshot) -> None:
        self.buffer = buffer
        self.history = for_shape(history, buffer.shape)
        self.unserved: set[int] = set()
        """The shapes of which no pod can be had. The others do not make up for their misses."""
        self.dormancy = Dormancy(snapshot)
        self._snapshot = snapshot
        self._shaper = Shaper(buffer, self.history, snapshot)
        self._scope = buffer.scope.whatever_the_taints if buffer.learns_placement else buffer.scope
        self._recent: dict[int, _Recent] = {}
        """By the shape's number."""
        self._refused: set[str] = set()
        self._has_recalled = bool(self.history.known_since)
        self._displaced = 0
        self._displaced_until = -inf

    def recall(self, now: float) -> Iterator[None]:
        """Start an empty history from the ages of the pods that run, in short steps."""
        if self._has_recalled or self.buffer.priority_class not in self._snapshot.priority_classes:
            return
        self._has_recalled = True
        youngest: list[tuple[float, str, Pod]] = []
        running = 0
        for node in list(filter(self._covers, self._snapshot.nodes_in(self._scope))):
            yield
            for pod in filter(self._is_for, self._snapshot.info(node.name).workloads.values()):
                running += 1
                push = heappush if len(youngest) < _PODS_RECALLED else heappushpop
                push(youngest, (min(pod.created.timestamp(), now), pod.uid, pod))
        recalled = []
        for created, _, pod in sorted(youngest):
            yield
            if place := self._shaper.place_of(pod, self._snapshot.info(pod.node).node):
                recalled.append((created, place, requests := self._shaper.requests_of(pod)))
                self._shaper.count(place, requests, created)
        self.review_shapes(now)
        shares = Counter(self._shaper.index_of(place, requests) for _, place, requests in recalled)
        for created, place, requests in recalled:
            yield
            index = self._shaper.index_of(place, requests)
            if index is not None and created > now - LONG_MEMORY:
                demand = self.history.demands[index]
                size, replicas = _size_in(demand, requests), running * shares[index] / len(youngest)
                need = self._recent_of(demand).rises.came(size, created, demand.window)
                need = min(need, size * max(1, _SURGE * replicas))
                # Many bid 0 only because nothing is known yet. They must not set the price.
                if bid := self._bid(demand, need, created):
                    demand.bids.add(bid)

    def review_shapes(self, now: float) -> None:
        self._shaper.review(now)
        for number in self._recent.keys() - {each.number for each in self.history.demands}:
            del self._recent[number]

    def node_changed(self, old: Node | None, new: Node | None, now: float) -> None:
        if old is None or not (old.usable or old.pressure):
            return
        if new is not None and (new.usable or new.pressure):
            return
        pods = sum(map(self._is_for, self._snapshot.info(old.name).workloads.values()))
        if pods and self._covers(old):
            self._displaced = pods + (self._displaced if now < self._displaced_until else 0)
            self._displaced_until = now + _SUCCESSORS_COME_WITHIN

    def pod_changed(
        self, old: Pod | None, new: Pod | None, start: Start | None, now: float
    ) -> None:
        if isinstance(new, FullPod) and self._is_for(new) and self._lacks_room(new):
            self._refused.add(new.uid)
        if start is not None:
            self._started(start, now)
        elif new is None and old is not None and old.node:
            self._ended(old, now)

    def _started(self, start: Start, now: float) -> None:
        pod, history, shaper = start.pod, self.history, self._shaper
        lacked_room = pod.uid in self._refused
        self._refused.discard(pod.uid)
        if not (pod.node or lacked_room) or (node := self._node_for(pod)) is None:
            return
        self._time_a_node(start, node, now)
        if not self._is_for(pod) or (place := shaper.place_of(pod, node)) is None:
            return

        history.count(now, waited=start.waited)
        index = shaper.index_of(place, requests := shaper.requests_of(pod))
        is_outage = lacked_room and self._is_outage(start, index, now)
        if self._displaced and now < self._displaced_until:
            self._displaced -= 1
        elif not start.waited or (lacked_room and not is_outage):
            shaper.count(place, requests, now - start.wait)
            if index is None:
                self.review_shapes(now)
                self._time_a_node(start, node, now)
            if (index := shaper.index_of(place, requests)) is not None:
                self._learn(start, index, requests, now)

    def _time_a_node(self, start: Start, node: Node, now: float) -> None:
        """Pods are bound oldest first, and only the oldest has waited for all of a node's time."""
        if not start.node_wait:
            return
        for demand in self.history.demands:
            recent = self._recent_of(demand)
            is_oldest = now - recent.node_timed_at > demand.node_seconds / 4
            if is_oldest and self._shaper.could_run_on(demand, node):
                demand.time_a_node(start.node_wait)
                recent.node_timed_at = now

    def _is_outage(self, start: Start, index: int | None, now: float) -> bool:
        """One pool's outage says nothing of another's."""
        if index is None:
            return start.wait > LONGEST_NODE_SECONDS
        recent = self._recent_of(demand := self.history.demands[index])
        if start.wait > demand.longest_wait:
            recent.outage_until = now + demand.node_seconds
        return now < recent.outage_until

    def _learn(self, start: Start, index: int, requests: Shape, now: float) -> None:
        history, came = self.history, now - start.wait
        demand = history.demands[index]
        size, rises = _size_in(demand, requests), self._recent_of(demand).rises
        bid = self._bid(demand, rises.came(size, came, demand.window), came)
        if demand.number not in self.unserved:
            is_outbid = bid * cost_of(demand.shape) <= history.worth_holding(
                demand, self.buffer.percent
            )
            demand.bids.judge(predicted=is_outbid, missed=start.waited and not start.for_budget)
            demand.bids.add(bid)
        if not start.pod.node:
            rises.went(size, now)

    def _bid(self, demand: Demand, need: float, came: float) -> float:
        """Pods are told of out of order, so one that came earlier is counted in the last wave."""
        recent = self._recent_of(demand)
        if recent.outlook is None or not -HOUR < came - recent.outlook.time <= WAVE:
            recent.outlook = self.history.begin_wave(demand, came)
        return demand.learn(need, came, recent.outlook)

    def _ended(self, pod: Pod, now: float) -> None:
        """A pod that leaves with its node frees no room."""
        node = self._node_for(pod) if self._is_for(pod) else None
        if node is None or not node.usable or (place := self._shaper.place_of(pod, node)) is None:
            return
        requests = self._shaper.requests_of(pod)
        if (index := self._shaper.index_of(place, requests)) is not None:
            demand = self.history.demands[index]
            self._recent_of(demand).rises.went(_size_in(demand, requests), now)
            demand.brief += now - pod.created.timestamp() < BRIEF

    def _recent_of(self, demand: Demand) -> _Recent:
        """Rises are in buffer pods, so they start again when the shape changes."""
        recent = self._recent.get(demand.number)
        if recent is None or recent.shape != demand.shape:
            recent = self._recent[demand.number] = _Recent(demand.shape)
        return recent

    def _lacks_room(self, pod: FullPod) -> bool:
        """For a pool at zero nodes, the scheduler speaks only of other pools' labels and taints."""
        if lacks_room(pod):
            return True
        return pod.unschedulable and not self._snapshot.totals(pod.scope).usable

    def _covers(self, node: Node) -> bool:
        return self._scope.admits(node) and (
            not self.buffer.learns_placement or can_hold_room(node)
        )

    def _is_for(self, pod: Pod) -> bool:
        ours = self._snapshot.priority_classes.get(self.buffer.priority_class)
        can_preempt = ours is not None and pod.priority > ours.value
        if self.buffer.learns_placement and self.buffer.blocks(pod.placement):
            return False
        return (
            pod.role is Role.WORKLOAD and can_preempt and matches(self.buffer.selector, pod.labels)
        )

    def _node_for(self, pod: Pod) -> Node | None:
        """Its node, if that is in scope. For a pod that gave up, one that was only too full."""
        snapshot = self._snapshot
        if pod.node:
            node = snapshot.nodes.get(pod.node)
            return node if node is not None and self._covers(node) else None
        found = None
        if isinstance(pod, FullPod) and self._is_for(pod):
            for info in snapshot.usable_nodes(self._scope):
                if not (pod.scope.admits(info.node) and self._covers(info.node)):
                    continue
                if not insufficient(pod.requests, info.available):
                    return None
                if found is None and not insufficient(pod.requests, info.capacity):
                    found = info.node
        return found


def _size_in(demand: Demand, requests: Shape) -> float:
    return max(_SMALLEST_POD, size_in(demand.shape, requests))
