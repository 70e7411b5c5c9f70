"""Which shapes a history has, and which of them a pod belongs to. `history` sizes them.

A shape keeps its number for as long as it lasts, and no later shape is given that number. So no
buffer pod is replaced because another shape has come or gone.
"""

from functools import lru_cache
from zlib import crc32

from msgspec import json, structs

from bufferop.adaptive.buffer import LearnedBuffer
from bufferop.adaptive.census import PodClass
from bufferop.adaptive.demand import Demand
from bufferop.adaptive.forecast import DAY
from bufferop.adaptive.history import History
from bufferop.adaptive.places import ANYWHERE, Place
from bufferop.adaptive.shapes import Shape, are_alike, devices_of, holdable
from bufferop.api.status import MAX_SHAPE_NUMBER, MAX_SHAPES
from bufferop.cluster.node import Node
from bufferop.cluster.pod import Pod
from bufferop.cluster.quantity import Resources, minus
from bufferop.cluster.snapshot import Snapshot

REVIEW_EVERY = 600.0
_SAME_SHAPE_WITHIN, _BETTER_SHAPE_BEYOND = 1.25, 2
# A larger edit of a shape is often a typo. It rescales nothing, so that undoing it loses nothing.
_LARGEST_RESCALE = 4
# In faded starts. A place gets a shape at its second pod, as one pod's selector may be its own.
_RECURS, _FORGOTTEN = 1.5, 0.05
# Where placement is not learned, further devices get a shape when their pods are this many times
# the misses that are allowed.
_WORTH_A_SHAPE = 2
# A class takes another's shape, or its rank as the first, only when it is this far ahead.
_LEAD = 1.5


def for_shape(history: History, shape: Resources | None) -> History:
    """For the shape that a spec gives. With none, it keeps those that it has."""
    if not shape or [(e.shape, e.number, e.place) for e in history.demands] == [
        (shape, 1, ANYWHERE)
    ]:
        return history
    if not (history.demands and shape.keys() & history.demands[0].shape.keys()):
        return History.new(shape)
    demand = history.demands[0].for_shape(dict(shape), _LARGEST_RESCALE)
    return structs.replace(history, demands=[structs.replace(demand, number=1, place=ANYWHERE)])


def better_shape(history: History) -> Shape | None:
    """The shape that it would choose, if that is far from the one that it was given."""
    if not (history.demands and history.census.classes):
        return None
    best = max(history.census.classes, key=lambda each: each.count).best_shape()
    return None if are_alike(best, history.demands[0].shape, _BETTER_SHAPE_BEYOND) else best


class Shaper:
    def __init__(self, buffer: LearnedBuffer, history: History, snapshot: Snapshot) -> None:
        self._buffer, self._history, self._snapshot = buffer, history, snapshot
        own = buffer.scope
        # The snapshot keeps the totals of a scope for as long as somebody holds that scope.
        self._scope_of = lru_cache(4 * MAX_SHAPES)(lambda place: place.within(own))
        if buffer.shape is None:
            self._keep_in_bounds()

    def place_of(self, pod: Pod, node: Node) -> Place | None:
        """A known place stands for all that admit the same nodes, whatever their words."""
        if not self._buffer.learns_placement:
            return ANYWHERE
        place = Place.of(pod, node, self._buffer.scope, self._snapshot)
        classes = sorted(self._history.census.classes, key=lambda each: not each.shaped_at)
        known = dict.fromkeys(each.place for each in classes)
        if place is None or place in known:
            return place
        return next((each for each in known if self._are_same(each, place, node)), place)

    def requests_of(self, pod: Pod) -> Shape:
        """A buffer pod that has the pod's RuntimeClass is given its overhead by admission."""
        if self._buffer.learns_placement and pod.placement.runtime_class:
            return holdable(minus(pod.requests, pod.placement.overhead))
        return holdable(pod.requests)

    def index_of(self, place: Place, requests: Shape) -> int | None:
        """Of the shape that stands for such pods, if one does."""
        if self._buffer.shape:
            return 0
        return self._index(place, devices_of(requests))

    def could_run_on(self, demand: Demand, node: Node) -> bool:
        has_devices = devices_of(demand.shape) <= node.allocatable.keys()
        return has_devices and self._scope_of(demand.place).admits(node)

    def count(self, place: Place, requests: Shape, time: float) -> None:
        self._history.census.add(place, requests, time, 2 * self._buffer.most_shapes)

    def review(self, now: float) -> None:
        """Drop the shapes that no pod needs, adjust those that are due, and add what is missing."""
        history, classes = self._history, self._history.census.classes
        if self._buffer.shape or not classes:
            return
        commonest = max(classes, key=lambda each: each.count)
        classes[:] = [each for each in classes if each is commonest or each.count > _FORGOTTEN]
        history.demands = [each for each in history.demands if self._class_of(each)]
        while len(history.demands) > self._buffer.most_shapes:
            self._drop(self._rarest())
        for pods in sorted(classes, key=lambda each: (-each.visits, -each.count)):
            if (index := self._index(pods.place, pods.devices)) is not None:
                self._adjust(index, pods, now)
            elif self._deserves_a_shape(pods) and self._make_room_for(pods):
                history.numbered = history.numbered % MAX_SHAPE_NUMBER + 1
                history.demands.append(
                    Demand(pods.best_shape(), number=history.numbered, place=pods.place)
                )
                pods.shaped_at = round(now)
        self._put_the_commonest_first()

    def _adjust(self, index: int, pods: PodClass, now: float) -> None:
        """A change replaces pods, so it must be large, and after two days is at most daily."""
        rest = max(REVIEW_EVERY, min(DAY, (pods.shaped_at - pods.since) / 2))
        if 0 <= now - pods.shaped_at < rest:
            return
        pods.shaped_at, demands = round(now), self._history.demands
        old, shape = demands[index], pods.best_shape()
        if not are_alike(old.shape, shape, _SAME_SHAPE_WITHIN):
            demands[index] = old.for_shape(shape)
        # A history of version 2 may have several shapes for one class.
        demands[index + 1 :] = [e for e in demands[index + 1 :] if self._class_of(e) is not pods]

    def _deserves_a_shape(self, pods: PodClass) -> bool:
        buffer, history = self._buffer, self._history
        if buffer.learns_placement:
            is_plain = not (history.demands or pods.place.adds_to(buffer.scope))
            return is_plain or pods.count > _RECURS
        allowed = (1 - buffer.percent / 100) * sum(each.count for each in history.census.classes)
        return not history.demands or pods.count > _WORTH_A_SHAPE * allowed

    def _make_room_for(self, pods: PodClass) -> bool:
        if len(self._history.demands) < self._buffer.most_shapes:
            return True
        if is_ahead := pods.visits > _LEAD * (rarest := self._rarest()).visits:
            self._drop(rarest)
        return is_ahead

    def _put_the_commonest_first(self) -> None:
        """`number` and schedules are for the first shape."""
        demands = self._history.demands
        classes = (None if each.is_dormant else self._class_of(each) for each in demands)
        counts = [pods.count if pods else 0 for pods in classes]
        if counts and max(counts) > _LEAD * counts[0]:
            demands.insert(0, demands.pop(counts.index(max(counts))))

    def _keep_in_bounds(self) -> None:
        """After an edit of the config's own selector, forget the places that have no node in it.

        At any other time a place with no node is a pool at zero, which is kept.
        """
        buffer, history = self._buffer, self._history
        bounds = crc32(json.encode([buffer.scope.selector, buffer.scope.terms]))
        is_edited, history.bounds = history.bounds != bounds, bounds

        def is_kept(place: Place) -> bool:
            if place == ANYWHERE or not buffer.learns_placement:
                return place == ANYWHERE
            return not is_edited or bool(self._snapshot.totals(self._scope_of(place)).nodes)

        history.census.classes = [each for each in history.census.classes if is_kept(each.place)]
        history.demands = [each for each in history.demands if is_kept(each.place)]

    def _are_same(self, known: Place, place: Place, node: Node) -> bool:
        if known.runtime_class != place.runtime_class or not self._scope_of(known).admits(node):
            return False
        totals, one, other = self._snapshot.totals, self._scope_of(known), self._scope_of(place)
        return totals(one).nodes == totals(other).nodes == totals(one, other).nodes

    def _index(self, place: Place, devices: frozenset[str]) -> int | None:
        for index, each in enumerate(self._history.demands):
            if each.place == place and devices_of(each.shape) == devices:
                return index
        return None

    def _class_of(self, demand: Demand) -> PodClass | None:
        return self._history.census.find(demand.place, devices_of(demand.shape))

    def _rarest(self) -> PodClass:
        shaped = filter(None, map(self._class_of, self._history.demands))
        return min(shaped, key=lambda each: (each.visits, each.count))

    def _drop(self, pods: PodClass) -> None:
        history, pods.shaped_at = self._history, 0
        history.demands = [each for each in history.demands if self._class_of(each) is not pods]
