"""What has been learned for the buffer pods of one shape."""

from math import exp, inf
from typing import Annotated

from msgspec import Meta, Struct, field, structs

from bufferop.adaptive import price
from bufferop.adaptive.clock import Clock
from bufferop.adaptive.forecast import DAY, Figure, Forecast, Outlook, level_of
from bufferop.adaptive.places import ANYWHERE, Place
from bufferop.adaptive.price import Bids
from bufferop.adaptive.shapes import Shape, cost_of
from bufferop.api.status import MAX_SHAPE_NUMBER
from bufferop.cluster.quantity import CPU

_USUAL_NODE_SECONDS = 180.0
# Cluster Autoscaler gives up on a node after this.
LONGEST_NODE_SECONDS = 900.0
_SHORTEST_WINDOW = 15.0
_NODES_TIMED = 15

BRIEF = DAY
# A fall leaves nodes part empty, and pods that land there keep them for as long as they run. So
# where pods last, the size follows recent pods less, and a pod that is held stays down to a lower
# price. Each pair is for brief pods and for lasting ones.
_AGILITY = (1.0, 0.0)
_STICKINESS = (1.4, 11.4)

NodeSeconds = Annotated[float, Meta(gt=0, le=LONGEST_NODE_SECONDS)]


class Demand(Struct, array_like=True):
    shape: Annotated[Shape, Meta(min_length=1)]
    forecast: Forecast = field(default_factory=Forecast)
    clock: Clock = field(default_factory=Clock)
    node_times: list[NodeSeconds] = field(default_factory=list)
    number: Annotated[int, Meta(ge=1, le=MAX_SHAPE_NUMBER)] = 1
    """What names its group."""
    place: Place = ANYWHERE
    bids: Bids = field(default_factory=Bids)
    brief: Figure = 0
    """The pods that ended soon after their start."""
    is_dormant: bool = False
    """Whether its pool seems to be gone. It holds nothing, and keeps what it has learned."""

    def scaled(self, scale: float) -> "Demand":
        forecast, clock = self.forecast.scaled(scale), self.clock.scaled(scale)
        return structs.replace(self, forecast=forecast, clock=clock)

    def for_shape(self, shape: Shape, within: float = inf) -> "Demand":
        """The same room in pods of another shape, going by one resource.

        If that changes by more than a factor of `within`, the counts stay as they are.
        """
        if not (shared := shape.keys() & self.shape.keys()):
            return Demand(shape, node_times=self.node_times, number=self.number, place=self.place)
        resource = max(shared, key=lambda name: ("/" in name, name == CPU, name))
        scale = self.shape[resource] / shape[resource]
        scale = scale if 1 / within <= scale <= within else 1
        return structs.replace(self.scaled(scale), shape=shape)

    def rounded(self) -> "Demand":
        forecast, bids = self.forecast.rounded(), self.bids.rounded()
        return structs.replace(self, forecast=forecast, bids=bids, brief=round(self.brief, 3))

    # What it knows

    @property
    def node_seconds(self) -> float:
        """The upper quartile: a pod that comes while a node is on its way sees only a part."""
        times = sorted(self.node_times) or [_USUAL_NODE_SECONDS]
        return times[round(0.75 * (len(times) - 1))]

    @property
    def window(self) -> float:
        """The seconds until room that was taken is back."""
        return max(self.node_seconds, _SHORTEST_WINDOW)

    @property
    def longest_wait(self) -> float:
        """A pod that waits longer is not just waiting for a node to boot."""
        is_known = len(self.node_times) >= 3
        return max(60.0, 3 * self.node_seconds) if is_known else LONGEST_NODE_SECONDS

    def stickiness(self, markup: float) -> float:
        """A pod that is held stays down to the price divided by this.

        A budget that is short must cut the pods that are held, and not only stop new ones.
        """
        return min(_STICKINESS) if markup > 1 else self._between(*_STICKINESS)

    def outlook(self, time: float, faded_at: float) -> Outlook:
        idle = max(0, time - faded_at)
        return self.forecast.outlook(time, self.window, idle, self._between(*_AGILITY))

    def _between(self, brief: float, lasting: float) -> float:
        """The first if all pods are brief, and the second if half or more are not."""
        judged = self.bids.judged
        share = min(1, max(0, 2 * (1 - self.brief / judged))) if judged else 1
        return brief + (lasting - brief) * share

    # Learning

    def time_a_node(self, seconds: float) -> None:
        if seconds <= LONGEST_NODE_SECONDS:
            self.node_times = [*self.node_times, max(0.1, round(seconds, 1))][-_NODES_TIMED:]

    def learn(self, need: float, time: float, outlook: Outlook) -> float:
        """Of a pod that came at this time, in the wave that had this outlook. Return its bid."""
        if not need:
            return inf
        if self.clock.add(need, time, self.window):
            for burst in self.clock.newly_explained():
                self.forecast.take_back(burst.unexpected, burst.peak, burst.time)
            return inf
        self.forecast.add(need, time, outlook)
        level = level_of(need)
        return outlook.values[level] / cost_of(self.shape) if level < len(outlook.values) else 0

    def fade(self, seconds: float) -> None:
        self.forecast.fade(seconds)
        self.bids.fade(seconds)
        self.brief *= exp(-seconds / price.MEMORY)
