"""What one buffer has learned, and the sizes that follow from it.

A buffer pod is held while it is worth its price: `forecast` gives the worth, and `price` the price.
Bursts that `clock` expects come on top. docs/background/adaptive.md has the formulas.
`shaper` chooses the shapes.

Whatever fades does so as a function of the time, so a history changes only when pods come or go.
"""

from math import ceil, exp, inf, log
from typing import Annotated, Literal, NamedTuple, Self

from msgspec import Meta, Struct, field, json, structs

from bufferop.adaptive import price
from bufferop.adaptive.census import Census
from bufferop.adaptive.clock import Clock
from bufferop.adaptive.forecast import (
    DAY,
    HOUR,
    LEVELS,
    Figure,
    Forecast,
    level_of,
    row_weights,
    size_worth,
)
from bufferop.adaptive.places import ANYWHERE, Place
from bufferop.adaptive.price import MISSES_TO_JUDGE_BY, Bids
from bufferop.adaptive.shapes import Shape, cost_of
from bufferop.api.status import MAX_SHAPE_NUMBER, MAX_SHAPES
from bufferop.cluster.quantity import CPU, Resources

# Of the share that status reports: a half-life of a week.
_SHARE_MEMORY = 7 * DAY / log(2)
STEP = 60.0
# In starts an hour. Whatever the goal, no pod is held that saves less than a start in 100 days.
_LEAST_WORTH = 1 / (100 * 24)
# A pod for a burst that is due saves one start, and its node is there for a quarter of an hour.
_WORTH_FOR_A_BURST = 4.0

# A fall leaves nodes part empty, and pods that land there keep them for as long as they run. So a
# pod that is held stays down to the price divided by this: from where all pods are brief to where
# half of them last.
_STICKINESS = (1.4, 11.4)
BRIEF = 6 * HOUR

_USUAL_NODE_SECONDS = 180.0
# Cluster Autoscaler gives up on a node after this.
LONGEST_NODE_SECONDS = 900.0
_SHORTEST_WINDOW = 15.0
_NODES_TIMED = 15

# A larger change of shape is often a typo. It rescales nothing, so that undoing it loses nothing.
LARGEST_RESCALE = 4
_FRACTIONAL = ("since", "known_since", "faded_at", "instant", "waited", "brief")

NodeSeconds = Annotated[float, Meta(gt=0, le=LONGEST_NODE_SECONDS)]


class Estimate(NamedTuple):
    figure: int
    arithmetic: str
    bids: tuple[tuple[int, float], ...] = ()
    """Sizes in rising order, each with the highest price at which it would be held. A cap on all
    shapes cuts the lowest bids first, and last the pods of `figure` that have none."""


class Demand(Struct, array_like=True):
    """For buffer pods of one shape."""

    shape: Annotated[Shape, Meta(min_length=1)]
    forecast: Forecast = field(default_factory=Forecast)
    clock: Clock = field(default_factory=Clock)
    node_times: list[NodeSeconds] = field(default_factory=list)
    number: Annotated[int, Meta(ge=1, le=MAX_SHAPE_NUMBER)] = 1
    """What names its group."""
    place: Place = ANYWHERE

    def scaled(self, scale: float) -> "Demand":
        forecast, clock = self.forecast.scaled(scale), self.clock.scaled(scale)
        return structs.replace(self, forecast=forecast, clock=clock)

    def emptied(self) -> "Demand":
        return structs.replace(self, forecast=Forecast(), clock=Clock())

    def for_shape(self, shape: Shape) -> "Demand":
        """The same room in pods of another shape, going by one resource."""
        if not (shared := shape.keys() & self.shape.keys()):
            return structs.replace(self.emptied(), shape=shape)
        resource = max(shared, key=lambda name: ("/" in name, name == CPU, name))
        scale = self.shape[resource] / shape[resource]
        scale = scale if 1 / LARGEST_RESCALE <= scale <= LARGEST_RESCALE else 1
        return structs.replace(self.scaled(scale), shape=shape)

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

    def time_a_node(self, seconds: float) -> None:
        if seconds <= LONGEST_NODE_SECONDS:
            self.node_times = [*self.node_times, max(0.1, round(seconds, 1))][-_NODES_TIMED:]


class History(Struct, rename="camel", forbid_unknown_fields=True):
    """Stored as JSON. Times are Unix time. A later format must have another version."""

    version: Literal[3]
    demands: Annotated[list[Demand], Meta(max_length=MAX_SHAPES)] = field(default_factory=list)
    bids: Bids = field(default_factory=Bids)
    census: Census = field(default_factory=Census)
    numbered: Annotated[int, Meta(ge=0, le=MAX_SHAPE_NUMBER)] = 0
    """The number of the shape that was added last."""
    bounds: int = 0
    """A checksum of the config's own selector, within which the places were learned."""
    since: Figure = 0
    """Of the first start that it saw."""
    known_since: Figure = 0
    """Of the first start that it knows of, if only by the pod's age."""
    starts: Annotated[int, Meta(ge=0, le=2**62)] = 0
    inherited: Annotated[int, Meta(ge=0, le=LEVELS[-1])] = 0
    """The size at the upgrade from version 1. It is given up over a day."""
    inherited_at: Figure = 0
    faded_at: Figure = 0
    """The time at which all counts were right."""
    instant: Figure = 0
    waited: Figure = 0
    brief: Figure = 0
    """The pods that ended soon after their start."""

    @classmethod
    def new(cls, shape: Resources | None = None) -> Self:
        return cls(3, [Demand(dict(shape))], numbered=1) if shape else cls(3)

    def text(self) -> str:
        rounded = structs.replace(
            self,
            demands=[structs.replace(d, forecast=d.forecast.rounded()) for d in self.demands],
            bids=self.bids.rounded(),
            census=self.census.rounded(),
            **{name: round(getattr(self, name), 3) for name in _FRACTIONAL},
        )
        return json.encode(rounded).decode()

    def scaled(self, scale: float) -> "History":
        """A copy in which each need is so many times as large."""
        copy = json.decode(self.text(), type=History)
        copy.demands = [each.scaled(scale) for each in copy.demands]
        copy.inherited = min(ceil(self.inherited * scale), LEVELS[-1])
        return copy

    # What it knows

    def is_learning(self, percent: float, now: float) -> bool:
        """Until it has seen a whole day, and enough pods that a few should have missed."""
        return self.starts * (100 - percent) < 100 * MISSES_TO_JUDGE_BY or now < self.since + DAY

    def estimate(
        self, percent: float, now: float, index: int = 0, held: int = 0, markup: float = 1
    ) -> Estimate:
        """For one of its shapes, of which `held` pods were wanted until now.

        A budget that is short multiplies the price by a `markup`.
        """
        demand, now = self.demands[index], now // STEP * STEP
        values, cost = self.values(demand, now), cost_of(demand.shape)
        price = markup * max(self.bids.price(percent) * cost, _LEAST_WORTH)
        least, most = self._bounds(values, price)
        figure = max(least, min(held, most))
        bids = tuple(
            (min(size, figure), value / cost)
            for fewer, size, value in zip((0, *LEVELS), LEVELS, values, strict=False)
            if fewer < figure
        )
        text = f"For {percent:g}% of pods to start at once, the forecast calls for {figure}"
        due = demand.clock.due(now, demand.window)
        if markup > 1:
            figure += due if price < _WORTH_FOR_A_BURST else 0
            return Estimate(figure, f"Within the budget, the forecast calls for {figure}", bids)
        if due:
            return Estimate(figure + due, f"{text}, and a burst that is due for {due} more", bids)
        if index == 0:
            inherited = ceil(self.inherited * min(1, 1 - (now - self.inherited_at) / DAY))
            if inherited > figure:
                return Estimate(inherited, f"{text}, but {inherited} stay from before the upgrade")
            if not figure and self.is_learning(percent, now):
                return Estimate(1, "With little learned so far, it starts from 1")
        return Estimate(figure, text, bids)

    def _bounds(self, values: list[float], cost: float) -> list[int]:
        """The pods that are worth adding, and those that are worth keeping."""
        stickiness = _STICKINESS[0] + (_STICKINESS[1] - _STICKINESS[0]) * self._lasting
        return [size_worth(max(cost / by, _LEAST_WORTH), values) for by in (1, stickiness)]

    def values(self, demand: Demand, now: float) -> list[float]:
        age, idle = max(0, now - self.known_since), max(0, now - self.faded_at)
        return demand.forecast.values(
            row_weights(now + demand.window, age, idle, 1 - self._lasting)
        )

    @property
    def _lasting(self) -> float:
        """From 0, if all pods are brief, to 1 if half or more are not."""
        judged = self.bids.judged
        return min(1, max(0, 2 * (1 - self.brief / judged))) if judged else 1

    # Learning

    def count(self, now: float, *, waited: bool) -> None:
        """For every start, whether or not there is something to learn from it."""
        self._fade(now)
        self.since = min(self.since, now) if self.starts else now
        self.starts += 1
        self.waited += waited
        self.instant += not waited

    def learn(self, need: float, time: float, index: int = 0) -> float:
        """Of a pod that came at this time. Return its bid."""
        self._fade(time)
        demand = self.demands[index]
        if demand.clock.add(need, time, demand.window):
            bid = inf
            for burst in demand.clock.newly_explained():
                demand.forecast.take_back(burst.unexpected, burst.peak, burst.time)
        else:
            values, level = self.values(demand, time), level_of(need)
            bid = values[level] / cost_of(demand.shape) if level < len(values) else 0
            demand.forecast.add(need, time)
        self.bids.add(bid)
        return bid

    def not_after(self, now: float) -> None:
        """A time in the future means that a clock has jumped. It must not stop the fading."""
        for name in ("since", "known_since", "faded_at", "inherited_at"):
            setattr(self, name, min(getattr(self, name), now))

    def _fade(self, now: float) -> None:
        if not self.known_since:
            self.known_since = self.faded_at = now
        if now < self.faded_at - HOUR:
            self.not_after(now)
        if (seconds := now - self.faded_at) < STEP:
            return
        self.faded_at = now
        self.bids.fade(seconds)
        self.census.fade(seconds)
        for demand in self.demands:
            demand.forecast.fade(seconds)
        self.brief *= exp(-seconds / price.MEMORY)
        for name in ("instant", "waited"):
            setattr(self, name, getattr(self, name) * exp(-seconds / _SHARE_MEMORY))
