"""What a buffer pod must be worth to be held, so that the goal is just met.

Each pod has a *bid*: the highest price at which the buffer would have covered its need. The price
is the quantile of past bids that lets the allowed share miss, corrected by what really happened.
All shapes of a buffer have one price.
"""

from collections.abc import Collection
from math import exp, floor, log, log2
from typing import Annotated

from msgspec import Meta, Struct, field

from bufferop.adaptive.forecast import DAY, Figure

# Long, so that the misses of one bad day are made up for over weeks and not in a panic.
MEMORY = 40 * DAY
# Added to both sides of a ratio of misses, so that the first few do not swing it.
_FEW_MISSES = 7
# For each point by which the share is off the goal, the misses that it aims at change by this much.
# Old misses are made up for slowly, but a surplus is pure cost and is given up faster.
_GAIN_IF_SHORT, _GAIN_IF_AHEAD = 0.15, 0.3
_CORRECTIONS = (log(0.1), log(4))
_BINS_PER_DOUBLING = 3
BIN_WIDTH = 2 ** (1 / _BINS_PER_DOUBLING)
_LOWEST_BIN, _HIGHEST_BIN = -90, 60

_Bin = Annotated[int, Meta(ge=_LOWEST_BIN, le=_HIGHEST_BIN)]


class Bids(Struct, array_like=True):
    """Those of one shape's pods."""

    counts: dict[_Bin, Figure] = field(default_factory=dict)
    judged: Figure = 0
    """The starts whose outcome is known."""
    predicted: Figure = 0
    """Those that bid less than the price of their time."""
    missed: Figure = 0
    """Those that waited."""

    @property
    def risk(self) -> float:
        """The real misses for each that was predicted. It is low where nodes have free room."""
        return (self.missed + _FEW_MISSES) / (self.predicted + _FEW_MISSES)

    def add(self, bid: float, count: float = 1) -> None:
        index = _BINS_PER_DOUBLING * log2(bid) if bid > 0 else _LOWEST_BIN
        index = floor(max(_LOWEST_BIN, min(index, _HIGHEST_BIN)))
        self.counts[index] = self.counts.get(index, 0) + count

    def judge(self, *, predicted: bool, missed: bool) -> None:
        self.judged += 1
        self.predicted += predicted
        self.missed += missed

    def fade(self, seconds: float) -> None:
        left = exp(-seconds / MEMORY)
        self.counts = {index: count * left for index, count in self.counts.items()}
        self.judged *= left
        self.predicted *= left
        self.missed *= left

    def rounded(self) -> "Bids":
        counts = {index: round(count, 2) for index, count in sorted(self.counts.items())}
        figures = (round(each, 3) for each in (self.judged, self.predicted, self.missed))
        return Bids({index: count for index, count in counts.items() if count}, *figures)


def price_for(percent: float, every: Collection[Bids]) -> float:
    """In real starts saved an hour, for each unit of cost. Each shape's bids count by its risk."""
    share, judged = 1 - percent / 100, sum(each.judged for each in every)
    points = (sum(each.missed for each in every) - share * judged) / (judged / 100 + _FEW_MISSES)
    gain = _GAIN_IF_SHORT if points > 0 else _GAIN_IF_AHEAD
    share *= exp(min(max(-gain * points, _CORRECTIONS[0]), _CORRECTIONS[1]))
    allowed = share * sum(sum(each.counts.values()) for each in every)
    bins = [
        (index / _BINS_PER_DOUBLING + log2(risk), count * risk)
        for each in every
        for risk in [each.risk]
        for index, count in each.counts.items()
    ]
    for lowest, misses in sorted(bins):
        if misses > allowed:
            return float(2 ** (lowest + allowed / misses / _BINS_PER_DOUBLING))
        allowed -= misses
    return float(2 ** (_HIGHEST_BIN / _BINS_PER_DOUBLING))
