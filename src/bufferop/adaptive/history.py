"""What one buffer has learned, and the sizes that follow from it.

A buffer pod is held while it is worth its price: `forecast` gives the worth, and `price` the price.
Bursts that `clock` expects come on top. docs/background/adaptive.md has the formulas.

Whatever fades does so as a function of the time, so a history changes only when pods come or go.
"""

from math import ceil, exp, inf, log
from typing import Annotated, Literal, NamedTuple, Self

from msgspec import Meta, Struct, field, json, structs

from bufferop.adaptive import price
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
from bufferop.adaptive.price import MISSES_TO_JUDGE_BY, Bids
from bufferop.adaptive.shapes import Census, Shape, are_alike, cost_of
from bufferop.api.status import MAX_SHAPES
from bufferop.cluster.quantity import CPU, Resources

# Of the share that status reports: a half-life of a week.
_SHARE_MEMORY = 7 * DAY / log(2)
STEP = 60.0
# In starts an hour. Whatever the goal, no pod is held that saves less than a start in 100 days.
_LEAST_WORTH = 1 / (100 * 24)

# A fall leaves nodes part empty, and pods that land there keep them for as long as they run. So a
# pod that is held stays down to the price divided by this: from where all pods are brief to where
# half of them last.
_STICKINESS = (1.4, 11.4)
BRIEF = 6 * HOUR

_USUAL_NODE_SECONDS = 180.0
# Cluster Autoscaler gives up on a node after this.
_LONGEST_NODE_SECONDS = 900.0
_SHORTEST_WINDOW = 15.0
_NODES_TIMED = 15

# A larger change of shape is often a typo. It rescales nothing, so that undoing it loses nothing.
_LARGEST_RESCALE = 4
_SAME_SHAPE_WITHIN, _BETTER_SHAPE_BEYOND = 1.25, 2
REVIEW_EVERY = 600.0
_FRACTIONAL = ("since", "known_since", "faded_at", "instant", "waited", "held_back", "brief")

NodeSeconds = Annotated[float, Meta(gt=0, le=_LONGEST_NODE_SECONDS)]


class Estimate(NamedTuple):
    figure: int
    arithmetic: str


class Demand(Struct, array_like=True):
    """For buffer pods of one shape."""

    shape: Annotated[Shape, Meta(min_length=1)]
    forecast: Forecast = field(default_factory=Forecast)
    clock: Clock = field(default_factory=Clock)

    def scaled(self, scale: float) -> "Demand":
        return Demand(self.shape, self.forecast.scaled(scale), self.clock.scaled(scale))

    def for_shape(self, shape: Shape) -> "Demand":
        """The same room in pods of another shape, going by one resource."""
        if not (shared := shape.keys() & self.shape.keys()):
            return Demand(shape)
        resource = max(shared, key=lambda name: ("/" in name, name == CPU, name))
        scale = self.shape[resource] / shape[resource]
        scale = scale if 1 / _LARGEST_RESCALE <= scale <= _LARGEST_RESCALE else 1
        return structs.replace(self.scaled(scale), shape=shape)


class History(Struct, rename="camel", forbid_unknown_fields=True):
    """Stored as JSON. Times are Unix time. A later format must have another version."""

    version: Literal[2]
    demands: Annotated[list[Demand], Meta(max_length=MAX_SHAPES)] = field(default_factory=list)
    bids: Bids = field(default_factory=Bids)
    census: Census = field(default_factory=Census)
    shaped_at: Figure = 0
    since: Figure = 0
    """Of the first start that it saw."""
    known_since: Figure = 0
    """Of the first start that it knows of, if only by the pod's age."""
    starts: Annotated[int, Meta(ge=0, le=2**62)] = 0
    node_times: list[NodeSeconds] = field(default_factory=list)
    inherited: Annotated[int, Meta(ge=0, le=LEVELS[-1])] = 0
    """The size at the upgrade from version 1. It is given up over a day."""
    inherited_at: Figure = 0
    faded_at: Figure = 0
    """The time at which all counts were right."""
    instant: Figure = 0
    waited: Figure = 0
    held_back: Figure = 0
    """The starts that waited while scaleUpCooldown held back a rise."""
    brief: Figure = 0
    """The pods that ended soon after their start."""

    @classmethod
    def new(cls, shape: Resources | None = None) -> Self:
        return cls(2, [Demand(dict(shape))] if shape else [])

    def text(self) -> str:
        rounded = structs.replace(
            self,
            demands=[Demand(d.shape, d.forecast.rounded(), d.clock) for d in self.demands],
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

    # Shapes

    @property
    def shapes(self) -> list[Shape]:
        return [each.shape for each in self.demands]

    def for_shape(self, shape: Resources | None) -> "History":
        """For the shape that a spec gives. With none, it keeps those that it has."""
        if not shape or self.shapes == [shape]:
            return self
        if not (self.demands and shape.keys() & self.shapes[0].keys()):
            return History.new(shape)
        return structs.replace(self, demands=[self.demands[0].for_shape(dict(shape))])

    def review_shapes(self, percent: float, now: float) -> None:
        """A change replaces pods, so it must be large, and after two days is at most daily."""
        rest = max(REVIEW_EVERY, min(DAY, (self.shaped_at - self.known_since) / 2))
        if not self.census.kinds or (self.demands and 0 <= now - self.shaped_at < rest):
            return
        before, self.demands, self.shaped_at = self.demands, [], round(now)
        for shape in self.census.shapes(percent):
            near = [each for each in before if are_alike(each.shape, shape, _LARGEST_RESCALE)]
            if not near:
                self.demands.append(Demand(shape))
                continue
            before.remove(old := near[0])
            is_same = are_alike(old.shape, shape, _SAME_SHAPE_WITHIN)
            self.demands.append(old if is_same else old.for_shape(shape))

    def better_shape(self, percent: float) -> Shape | None:
        """The shape that it would choose, if that is far from the one that it was given."""
        best = next(iter(self.census.shapes(percent)), None)
        is_far = best and self.demands and not are_alike(best, self.shapes[0], _BETTER_SHAPE_BEYOND)
        return best if is_far else None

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
        return max(60.0, 3 * self.node_seconds) if is_known else _LONGEST_NODE_SECONDS

    def is_learning(self, percent: float, now: float) -> bool:
        """Until it has seen a whole day, and enough pods that a few should have missed."""
        return self.starts * (100 - percent) < 100 * MISSES_TO_JUDGE_BY or now < self.since + DAY

    def estimate(self, percent: float, now: float, index: int = 0, held: int = 0) -> Estimate:
        """For one of its shapes, of which `held` pods were wanted until now."""
        demand, now = self.demands[index], now // STEP * STEP
        least, most = self._bounds(demand, percent, now)
        figure = max(least, min(held, most))
        text = f"For {percent:g}% of pods to start at once, the forecast calls for {figure}"
        if due := demand.clock.due(now, self.window):
            return Estimate(figure + due, f"{text}, and a burst that is due for {due} more")
        if index == 0:
            inherited = ceil(self.inherited * min(1, 1 - (now - self.inherited_at) / DAY))
            if inherited > figure:
                return Estimate(inherited, f"{text}, but {inherited} stay from before the upgrade")
            if not figure and self.is_learning(percent, now):
                return Estimate(1, "With little learned so far, it starts from 1")
        return Estimate(figure, text)

    def _bounds(self, demand: Demand, percent: float, now: float) -> list[int]:
        """The pods that are worth adding, and those that are worth keeping."""
        values = self.values(demand, now)
        cost = self.bids.price(percent) * cost_of(demand.shape)
        stickiness = _STICKINESS[0] + (_STICKINESS[1] - _STICKINESS[0]) * self._lasting
        return [size_worth(max(cost / by, _LEAST_WORTH), values) for by in (1, stickiness)]

    def values(self, demand: Demand, now: float) -> list[float]:
        age, idle = max(0, now - self.known_since), max(0, now - self.faded_at)
        return demand.forecast.values(row_weights(now + self.window, age, idle, 1 - self._lasting))

    @property
    def _lasting(self) -> float:
        """From 0, if all pods are brief, to 1 if half or more are not."""
        judged = self.bids.judged
        return min(1, max(0, 2 * (1 - self.brief / judged))) if judged else 1

    # Learning

    def time_a_node(self, seconds: float) -> None:
        if seconds <= _LONGEST_NODE_SECONDS:
            self.node_times = [*self.node_times, max(0.1, round(seconds, 1))][-_NODES_TIMED:]

    def count(self, now: float, *, waited: bool, held_back: bool = False) -> None:
        """For every start, whether or not there is something to learn from it."""
        self._fade(now)
        self.since = min(self.since, now) if self.starts else now
        self.starts += 1
        self.waited += waited
        self.instant += not waited
        self.held_back += waited and held_back

    def learn(self, need: float, time: float, index: int = 0) -> float:
        """Of a pod that came at this time. Return its bid."""
        self._fade(time)
        demand = self.demands[index]
        if demand.clock.add(need, time, self.window):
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
        for name in ("instant", "waited", "held_back"):
            setattr(self, name, getattr(self, name) * exp(-seconds / _SHARE_MEMORY))
