"""How often pods with each need will come, and so what each further buffer pod is worth.

Needs are counted in levels, with a row of counts for each of four memories and for each part of the
day. Seven simple *predictors* each read a rate from those rows. The forecast is their mixture, and
it trusts each as far as that one has foreseen this cluster's pods.
"""

from bisect import bisect_left
from math import exp, log
from operator import mul
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, field, structs

HOUR, DAY = 3600.0, 86400.0
LEVELS = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 181, 256, 362, 512, 724, 1024, 1448,
          2048, 2896, 4096, 5793, 10_000)  # fmt: skip
PARTS_OF_THE_DAY = 8
LONG_MEMORY = 10 * DAY
_MEMORIES = (300.0, HOUR, 6 * HOUR, *[LONG_MEMORY] * (1 + PARTS_OF_THE_DAY))
_LONG_ROW = 3
_PREDICTORS = 7
_CREDIT_MEMORY = 40 * DAY
# In pods. Each predictor starts with this credit, and never has less.
_LEAST_CREDIT = 3

WAVE = 30.0
"""Pods that come within this many seconds are one wave. They are all judged by the forecast from
before the first, which is the last that could have brought a node for them."""
# The next burst is seldom the size of the last. A need counts from a fifth to five times its size.
_SPREAD = 5
# One large burst is no pattern. A level counts half once this many separate bursts have reached it.
_DOUBT = 8
_BETWEEN_BURSTS = 1800.0
_NEGLIGIBLE = 0.001
_STEPS_OF_A_BURST = 10

Figure = Annotated[float, Meta(ge=0, le=1e15)]
_Rows = Annotated[list[Figure], Meta(min_length=len(_MEMORIES), max_length=len(_MEMORIES))]
_Credits = Annotated[list[Figure], Meta(min_length=_PREDICTORS, max_length=_PREDICTORS)]


class Outlook(NamedTuple):
    """The forecast of one moment."""

    time: float
    values: list[float]
    """By level, the starts an hour that each buffer pod up to it makes instant."""
    weights: list[dict[int, float]]
    """By predictor, what turns the count in a row into its part of the mixture."""
    counts: list[list[float]]

    def shares(self, level: int) -> list[float]:
        """By predictor, its share of the forecast for a level. Empty if none expected such pods."""
        if level >= len(self.counts):
            return []
        counts = self.counts[level]
        rates = [sum(counts[row] * by for row, by in each.items()) for each in self.weights]
        return [each / total for each in rates] if (total := sum(rates)) > 0 else []


class Forecast(Struct, array_like=True):
    counts: Annotated[list[_Rows], Meta(max_length=len(LEVELS))] = field(default_factory=list)
    """Of pods, by level and then by row."""
    waves: _Rows = field(default_factory=lambda: [0.0] * len(_MEMORIES))
    bursts: Annotated[list[tuple[Figure, Figure]], Meta(max_length=len(LEVELS))] = field(
        default_factory=list
    )
    """By level, how many have reached it, and the time of the last."""
    credits: _Credits = field(default_factory=lambda: [0.0] * _PREDICTORS)
    """By predictor, the pods that it foresaw."""
    since: Figure = 0

    def add_wave(self, time: float) -> None:
        self.since = min(self.since, round(time)) if self.since else max(0, round(time))
        for row in _rows_at(time):
            self.waves[row] += 1

    def add(self, need: float, time: float, outlook: Outlook) -> None:
        level = level_of(need)
        for predictor, share in enumerate(outlook.shares(level)):
            self.credits[predictor] += share
        self.bursts += [(0, 0)] * (level + 1 - len(self.bursts))
        for each, (count, last) in enumerate(self.bursts[: level + 1]):
            self.bursts[each] = count + (abs(time - last) > _BETWEEN_BURSTS), max(0, round(time))
        self._spread(need, time, 1)

    def take_back(self, pods: float, peak: int, time: float) -> None:
        """A burst's. A little more than was added, as any remainder would hold pods for weeks."""
        for step in range(1, _STEPS_OF_A_BURST + 1):
            self._spread(peak * step / _STEPS_OF_A_BURST, time, -1.25 * pods / _STEPS_OF_A_BURST)

    def add_past(self, need: float, by_part_of_the_day: list[float]) -> None:
        counts = self._at(level_of(need))
        for row, count in enumerate((sum(by_part_of_the_day), *by_part_of_the_day), _LONG_ROW):
            counts[row] += count

    def infer_bursts(self, since: float) -> None:
        """For counts from a format that has neither waves nor bursts. Each pod stands for one."""
        self.since = since
        self.waves = [sum(counts[row] for counts in self.counts) for row in range(len(_MEMORIES))]
        pods = [counts[_LONG_ROW] for counts in self.counts]
        self.bursts = [(sum(pods[level:]), 0) for level in range(len(pods))]

    def fade(self, seconds: float) -> None:
        left = [exp(-seconds / memory) for memory in _MEMORIES]
        self.counts = [list(map(mul, counts, left)) for counts in self.counts]
        while self.counts and self.counts[-1][_LONG_ROW] < _NEGLIGIBLE:
            self.counts.pop()
        self.waves = list(map(mul, self.waves, left))
        self.bursts = [(count * left[_LONG_ROW], last) for count, last in self.bursts]
        self.credits = [each * exp(-seconds / _CREDIT_MEMORY) for each in self.credits]

    def scaled(self, scale: float) -> "Forecast":
        """A copy in which each need is so many times as large."""
        scaled = Forecast([], [*self.waves], [], [*self.credits], self.since)
        for size, counts in zip(LEVELS, self.counts, strict=False):
            into = scaled._at(level_of(round(size * scale)))
            into[:] = map(sum, zip(into, counts, strict=True))
        for size, bursts in zip(LEVELS, self.bursts, strict=False):
            scaled.bursts += [bursts] * (level_of(round(size * scale)) + 1 - len(scaled.bursts))
        return scaled

    def rounded(self) -> "Forecast":
        return structs.replace(
            self,
            counts=[_rounded(each) for each in self.counts],
            waves=_rounded(self.waves),
            bursts=[(round(count, 2), last) for count, last in self.bursts],
            credits=_rounded(self.credits),
        )

    def outlook(self, time: float, ahead: float, idle: float, agility: float) -> Outlook:
        """For the pods that come `ahead` seconds after `time`.

        The counts last faded `idle` seconds ago. `agility` is the mixture's share of the forecast,
        and the steady predictor has the rest. In its first day it expects no need that is larger
        than any it has seen.
        """
        age = max(0, time - self.since)
        total = sum(self.credits) + _PREDICTORS * _LEAST_CREDIT
        predictors = self._predictors(time + ahead, age, idle)
        weights = [
            {row: by * (credit + _LEAST_CREDIT) / total for row, by in predictor.items()}
            for credit, predictor in zip(self.credits, predictors, strict=True)
        ]
        mixture = [0.0] * len(_MEMORIES)
        mixture[_LONG_ROW] = (1 - agility) * predictors[0][_LONG_ROW]
        for predictor in weights:
            for row, by in predictor.items():
                mixture[row] += agility * by
        bursts = [count for count, _ in self.bursts]
        if age >= DAY:
            bursts += [0] * (len(self.counts) - len(bursts))
        rates = [
            sum(map(mul, mixture, counts)) * (seen + 0.1) / (seen + 0.1 + _DOUBT)
            for counts, seen in zip(self.counts, bursts, strict=False)
        ]
        return Outlook(time, worth_of(rates), weights, self.counts)

    def _predictors(self, time: float, age: float, idle: float) -> list[dict[int, float]]:
        """For each, what turns the counts in some rows into a rate an hour."""

        def rate(row: int, least_age: float = 0) -> float:
            memory = _MEMORIES[row]
            span = memory * (1 - exp(-max(age + 600, least_age) / memory))
            return HOUR * exp(-idle / memory) / span

        def at_the_pace_of(rows: dict[int, float]) -> dict[int, float]:
            waves = sum(self.waves[row] * by for row, by in rows.items())
            return {_LONG_ROW: waves / max(self.waves[_LONG_ROW], _NEGLIGIBLE)}

        earlier, later_share = divmod(_part_of_the_day(time) - 0.5, 1)
        by = PARTS_OF_THE_DAY * rate(_LONG_ROW, DAY)
        time_of_day = {
            _LONG_ROW + 1 + int(part) % PARTS_OF_THE_DAY: by * share
            for part, share in ((earlier, 1 - later_share), (earlier + 1, later_share))
        }
        minutes, hour, hours, steady = ({row: rate(row)} for row in range(_LONG_ROW + 1))
        paced = at_the_pace_of(minutes), at_the_pace_of(time_of_day)
        return [steady, minutes, hour, hours, time_of_day, *paced]

    def _spread(self, need: float, time: float, count: float) -> None:
        rows, before = _rows_at(time), 0.0
        for level, size in enumerate(LEVELS):
            share = min(1.0, 0.5 + log(size / need) / (2 * log(_SPREAD)))
            if share > before:
                counts = self._at(level)
                for row in rows:
                    counts[row] = max(0, counts[row] + count * (share - before))
                before = share
            if share == 1:
                return

    def _at(self, level: int) -> list[float]:
        self.counts += [[0.0] * len(_MEMORIES) for _ in range(len(self.counts), level + 1)]
        return self.counts[level]


def worth_of(rates: list[float]) -> list[float]:
    """From the pods an hour whose need is at each level, the worth of each buffer pod up to it.

    These are the slopes of the least concave curve above the forecast. A pod that is of use only
    together with later ones shares their worth, so the values never rise.
    """
    runs: list[tuple[float, int, int]] = []
    for level, first in enumerate(rates):
        rate, pods, levels = first, LEVELS[level] - (level and LEVELS[level - 1]), 1
        while runs and runs[-1][0] * pods <= rate * runs[-1][1]:
            last = runs.pop()
            rate, pods, levels = rate + last[0], pods + last[1], levels + last[2]
        runs.append((rate, pods, levels))
    return [rate / pods for rate, pods, levels in runs for _ in range(levels)]


def level_of(need: float) -> int:
    return min(bisect_left(LEVELS, need - 1e-9), len(LEVELS) - 1)


def size_worth(price: float, values: list[float]) -> int:
    """The most buffer pods of which each is worth more than the price."""
    levels = sum(value > price for value in values)
    return LEVELS[levels - 1] if levels else 0


def _rows_at(time: float) -> tuple[int, ...]:
    return (*range(_LONG_ROW + 1), _LONG_ROW + 1 + int(_part_of_the_day(time)))


def _part_of_the_day(time: float) -> float:
    return time % DAY * PARTS_OF_THE_DAY / DAY


def _rounded(figures: list[float]) -> list[float]:
    return [round(each, 3) or 0 for each in figures]
