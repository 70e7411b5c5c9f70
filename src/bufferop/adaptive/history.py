"""What one buffer has learned, and the sizes that follow from it.

A buffer pod is held while it is worth its price: `forecast` gives the worth, and `price` the price.
Bursts that `clock` expects come on top. docs/background/adaptive.md has the formulas.
`shaper` chooses the shapes.

Whatever fades does so as a function of the time, so a history changes only when pods come or go.
"""

from math import ceil, exp, log
from typing import Annotated, Literal, NamedTuple, Self

from msgspec import Meta, Struct, field, json, structs

from bufferop.adaptive.census import Census
from bufferop.adaptive.demand import Demand
from bufferop.adaptive.forecast import DAY, HOUR, LEVELS, Figure, Outlook, size_worth
from bufferop.adaptive.price import price_for
from bufferop.adaptive.shapes import cost_of, devices_of
from bufferop.api.status import MAX_SHAPE_NUMBER, MAX_SHAPES
from bufferop.cluster.quantity import Resources

# Of the share that status reports: a half-life of a week.
_SHARE_MEMORY = 7 * DAY / log(2)
STEP = 60.0
# In starts an hour. Whatever the goal, no pod is held that saves less than a start a year.
_LEAST_WORTH = 1 / (365 * 24)
# A pod for a burst that is due saves one start, and its node is there for a quarter of an hour.
_WORTH_FOR_A_BURST = 4.0
_MISSES_TO_JUDGE_BY = 5
_FRACTIONAL = ("since", "known_since", "faded_at", "instant", "waited")


class Estimate(NamedTuple):
    figure: int
    arithmetic: str
    bids: tuple[tuple[int, float], ...] = ()
    """Sizes in rising order, each with the highest price at which it would be held. A cap on all
    shapes cuts the lowest bids first, and last the pods of `figure` that have none."""


class History(Struct, rename="camel", forbid_unknown_fields=True):
    """Stored as JSON. Times are Unix time. A later format must have another version."""

    version: Literal[3]
    demands: Annotated[list[Demand], Meta(max_length=MAX_SHAPES)] = field(default_factory=list)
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
    """The size at the upgrade from an earlier version. It is given up over a day."""
    inherited_at: Figure = 0
    faded_at: Figure = 0
    """The time at which all counts were right."""
    instant: Figure = 0
    waited: Figure = 0

    @classmethod
    def new(cls, shape: Resources | None = None) -> Self:
        return cls(3, [Demand(dict(shape))], numbered=1) if shape else cls(3)

    def text(self) -> str:
        rounded = structs.replace(
            self,
            demands=[each.rounded() for each in self.demands],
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
        return self.starts * (100 - percent) < 100 * _MISSES_TO_JUDGE_BY or now < self.since + DAY

    def estimate(
        self, percent: float, now: float, index: int = 0, held: int = 0, markup: float = 1
    ) -> Estimate:
        """For one of its shapes, of which `held` pods were wanted until now.

        A budget that is short multiplies the price by a `markup`.
        """
        demand, now = self.demands[index], now // STEP * STEP
        if demand.is_dormant:
            return Estimate(0, "No node came for hours, so it holds 0 until a node or a pod comes")
        values = demand.outlook(now, self.faded_at).values
        cost = cost_of(demand.shape) / demand.bids.risk
        price = markup * self.worth_holding(demand, percent)
        least = size_worth(price, values)
        most = size_worth(max(price / demand.stickiness(markup), _LEAST_WORTH), values)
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
            if not (figure or devices_of(demand.shape)) and self.is_learning(percent, now):
                return Estimate(1, "With little learned so far, it starts from 1")
        return Estimate(figure, text, bids)

    def worth_holding(self, demand: Demand, percent: float) -> float:
        """The forecast starts an hour that one of its pods must save."""
        price = price_for(percent, [each.bids for each in self.demands])
        return max(price * cost_of(demand.shape) / demand.bids.risk, _LEAST_WORTH)

    # Learning

    def count(self, now: float, *, waited: bool) -> None:
        """For every start, whether or not there is something to learn from it."""
        self._fade(now)
        self.since = min(self.since, now) if self.starts else now
        self.starts += 1
        self.waited += waited
        self.instant += not waited

    def begin_wave(self, demand: Demand, time: float) -> Outlook:
        """Return the outlook that its pods are judged by."""
        self._fade(time)
        outlook = demand.outlook(time, self.faded_at)
        demand.forecast.add_wave(time)
        return outlook._replace(counts=[[*each] for each in outlook.counts])

    def not_after(self, now: float) -> None:
        """A time in the future means that a clock has jumped. It must not stop the fading."""
        for name in ("since", "known_since", "faded_at", "inherited_at"):
            setattr(self, name, min(getattr(self, name), now))
        for demand in self.demands:
            demand.forecast.since = min(demand.forecast.since, now)

    def _fade(self, now: float) -> None:
        if not self.known_since:
            self.known_since = self.faded_at = now
        if now < self.faded_at - HOUR:
            self.not_after(now)
        if (seconds := now - self.faded_at) < STEP:
            return
        self.faded_at = now
        self.census.fade(seconds)
        for demand in self.demands:
            demand.fade(seconds)
        for name in ("instant", "waited"):
            setattr(self, name, getattr(self, name) * exp(-seconds / _SHARE_MEMORY))
