"""The pods that have started, by class: a class is the pods of one place and one set of devices.

Those can all use the same room, so a class has at most one shape.
"""

from math import exp, log2
from typing import Annotated

from msgspec import Meta, Struct, field, structs

from bufferop.adaptive.forecast import LONG_MEMORY, Figure
from bufferop.adaptive.places import Place
from bufferop.adaptive.shapes import Shape, cost_of, devices_of, size_in
from bufferop.api.status import MAX_SHAPES

_COVERED_SHARE = 0.75
_MOST_KINDS = 16
_MOST_RESOURCES = 8
_KINDS_PER_DOUBLING = 4
# A class's starts within this many seconds are one visit.
_VISIT = 600.0


class Kind(Struct, array_like=True):
    """Pods whose requests are within a fifth of each other, by the largest of them."""

    requests: Annotated[Shape, Meta(min_length=1, max_length=_MOST_RESOURCES)]
    count: Figure


Kinds = Annotated[list[Kind], Meta(min_length=1, max_length=_MOST_KINDS)]


class PodClass(Struct, array_like=True):
    place: Place
    kinds: Kinds
    since: Figure = 0
    visits: Figure = 1
    """Classes are ranked by this, so that one job of many pods does not outrank a pool."""
    visited_at: Figure = 0
    shaped_at: Figure = 0
    """When its shape was last reviewed, or 0 if it has none."""

    @property
    def devices(self) -> frozenset[str]:
        return devices_of(self.kinds[0].requests)

    @property
    def count(self) -> float:
        return sum(kind.count for kind in self.kinds)

    def best_shape(self) -> Shape:
        """The cheapest requests that cover three pods in four, or else the most.

        They are always those of a real pod, so a node that fits them exists.
        """
        enough = _COVERED_SHARE * self.count

        def covered(shape: Shape) -> float:
            return min(enough, sum(e.count for e in self.kinds if size_in(shape, e.requests) <= 1))

        return max(sorted((kind.requests for kind in self.kinds), key=cost_of), key=covered)

    def add(self, shape: Shape, time: float) -> None:
        if abs(time - self.visited_at) >= _VISIT:
            self.visits, self.visited_at = self.visits + 1, round(time)
        steps = _steps(shape)
        for kind in self.kinds:
            if kind.requests == shape or _steps(kind.requests) == steps:
                kind.requests, kind.count = max(kind.requests, shape, key=cost_of), kind.count + 1
                return
        if len(self.kinds) == _MOST_KINDS:
            self.kinds.remove(min(self.kinds, key=lambda each: each.count))
        self.kinds.append(Kind(shape, 1))


class Census(Struct, array_like=True):
    classes: Annotated[list[PodClass], Meta(max_length=2 * MAX_SHAPES)] = field(
        default_factory=list
    )

    def find(self, place: Place, devices: frozenset[str]) -> PodClass | None:
        return next((e for e in self.classes if e.place == place and e.devices == devices), None)

    def add(self, place: Place, shape: Shape, time: float, most: int) -> None:
        """To stay within `most` classes, it forgets the rarest that has no shape."""
        if not 0 < len(shape) <= _MOST_RESOURCES:
            return
        if known := self.find(place, devices_of(shape)):
            known.add(shape, time)
            return
        while len(self.classes) >= most:
            rarest = min(self.classes, key=lambda e: (bool(e.shaped_at), e.visits, e.visited_at))
            self.classes.remove(rarest)
        time = max(0, round(time))
        self.classes.append(PodClass(place, [Kind(shape, 1)], time, 1, time))

    def fade(self, seconds: float) -> None:
        left = exp(-seconds / LONG_MEMORY)
        for each in self.classes:
            each.visits *= left
            for kind in each.kinds:
                kind.count *= left

    def rounded(self) -> "Census":
        return Census(
            [
                structs.replace(
                    each,
                    kinds=[Kind(kind.requests, round(kind.count, 2)) for kind in each.kinds],
                    visits=round(each.visits, 2),
                )
                for each in self.classes
            ]
        )


def _steps(shape: Shape) -> dict[str, int]:
    return {name: round(_KINDS_PER_DOUBLING * log2(amount)) for name, amount in shape.items()}
