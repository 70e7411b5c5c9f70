"""What schedules add to a planned buffer's cost, were the load to stay as it is."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bufferop.api.spec import HOURS_PER_MONTH, Pricing
from bufferop.cli.commands.plan.report import WindowCost
from bufferop.cluster.quantity import Resources
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.groups.group import Group, families_of
from bufferop.planning.plan import Plan
from bufferop.planning.rules.schedules import is_open, next_edge
from bufferop.planning.sizing.family import limited_sizes
from bufferop.status.statistics import monthly

_WEEKS = timedelta(weeks=4)
# Windows that open every few minutes have shown their pattern by then.
_MAX_EDGES = 1000


class ScheduleCosts:
    def __init__(self, settled: Plan, pricing: Pricing, snapshot: Snapshot, now: datetime) -> None:
        self._settled, self._pricing, self._snapshot, self._now = settled, pricing, snapshot, now
        groups = {key: each.group for key, each in settled.groups.items()}
        self._families = [each for each in families_of(groups).values() if each[0].windows]
        self._schedules = {s.name: s for each in self._families for s, _ in each[0].windows}
        self._recurring = {name for name, s in self._schedules.items() if s.only_window is None}

    def average_change(self) -> float | None:
        """From today's cost of a month to its mean under the recurring windows, if there is one."""
        if not (self._recurring or any(is_open(s, self._now) for s in self._schedules.values())):
            return None
        today = sum(
            self._settled.groups[group.key].target.size.wanted * self._price(group)
            for family in self._families
            for group in family
        )
        return self._mean(self._recurring, self._now, self._now + _WEEKS) - today

    def one_date_windows(self) -> Iterator[WindowCost]:
        """Of windows that overlap, the later adds only what the earlier does not hold."""
        spans = sorted(
            (s.only_window, name) for name, s in self._schedules.items() if s.only_window
        )
        for index, ((start, end), name) in enumerate(spans):
            if end > self._now:
                others = self._recurring | {n for (_, until), n in spans[:index] if until > start}
                change = self._mean(others | {name}, start, end) - self._mean(others, start, end)
                seconds = (end - start).total_seconds()
                extra = round(change * seconds / 3600 / HOURS_PER_MONTH, 2)
                yield WindowCost(name=name, seconds=seconds, extra=extra or 0.0)

    def _mean(self, names: Collection[str], start: datetime, end: datetime) -> float:
        """The mean cost of a month between two times, with only these windows."""
        total = 0.0
        for family in self._families:
            kept = [
                replace(group, windows=tuple(w for w in group.windows if w[0].name in names))
                for group in family
            ]
            sizes = _mean_sizes(kept, self._snapshot, start, end)
            total += sum(size * self._price(group) for group, size in zip(kept, sizes, strict=True))
        return total

    def _price(self, group: Group) -> float:
        return monthly([_held_by_one(group, self._snapshot)], self._pricing)


def _held_by_one(group: Group, snapshot: Snapshot) -> Resources:
    if group.key.is_buffer:
        return group.template.requests
    totals = snapshot.totals(group.template.scope)
    return {name: amount // max(1, totals.usable) for name, amount in totals.allocatable.items()}


def _mean_sizes(
    family: Sequence[Group], snapshot: Snapshot, start: datetime, end: datetime
) -> list[float]:
    time, areas = start, [timedelta()] * len(family)
    for _ in range(_MAX_EDGES):
        edge = min([end, *(next_edge(schedule, time) for schedule, _ in family[0].windows)])
        for index, size in enumerate(limited_sizes(family, snapshot, {}, time)):
            areas[index] += (edge - time) * size.wanted
        if (time := edge) == end:
            break
    return [area / (time - start) for area in areas]
