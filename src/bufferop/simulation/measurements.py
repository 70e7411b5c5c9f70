"""What a replay measures."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from math import ceil
from typing import Self

from msgspec import Struct

from bufferop.adaptive.starts import Start
from bufferop.api.status import Status
from bufferop.cluster.node import Node
from bufferop.cluster.pod import FullPod, Role
from bufferop.cluster.quantity import CPU, Resources

SLICES = 360
_HOUR = 3600


class Waits(Struct):
    p50: float
    """The median."""
    p90: float
    """The 90th percentile."""
    p95: float
    """The 95th percentile."""
    p99: float
    """The 99th percentile."""
    max: float
    """The longest wait."""

    @classmethod
    def of(cls, seconds: Iterable[float]) -> Self:
        waits = sorted(seconds) or [0.0]
        ranks = (ceil(len(waits) * percent / 100) for percent in (50, 90, 95, 99, 100))
        return cls(*(round(waits[rank - 1], 1) for rank in ranks))


@dataclass
class Timeline:
    """The whole trace in equal slices: means of cores, and counts of pods."""

    demand: list[float] = field(default_factory=lambda: [0.0] * SLICES)
    buffer: list[float] = field(default_factory=lambda: [0.0] * SLICES)
    started: list[int] = field(default_factory=lambda: [0] * SLICES)
    waited: list[int] = field(default_factory=lambda: [0] * SLICES)


class Measurements:
    """Times are seconds from the start of the trace.

    Only the timeline and the peak include the warm-up.
    """

    def __init__(self, node: Resources, warmup: float, length: float) -> None:
        self.waits: list[float] = []
        self.waited = self.never_started = 0
        self.node_hours = 0.0
        self.peak_nodes = 0
        """Of any one pool."""
        self.drained = 0
        """Pods that had to start again because their node was removed."""
        self.buffer_core_hours = 0.0
        self.timeline = Timeline()
        self.pools: Mapping[str, Measurements] = {}
        """Those that this is the sum of, by name."""
        self.statuses: list[Status] = []
        """Of each config at the end, with its budget and what it observed."""
        self._node_cores = node[CPU] / 1000
        self._warmup, self._length = warmup, length
        self._now = 0.0
        self._nodes = self._last_slice = 0
        self._demand = self._buffer = 0
        """In millicores."""

    @staticmethod
    def sum_of(pools: Mapping[str, "Measurements"]) -> "Measurements":
        """Of pools that have been measured to the end."""
        parts = list(pools.values())
        total = copy(parts[0])
        total.pools = pools
        total.waits = [wait for each in parts for wait in each.waits]
        total.waited = sum(each.waited for each in parts)
        total.never_started = sum(each.never_started for each in parts)
        total.node_hours = sum(each.node_hours for each in parts)
        total.peak_nodes = max(each.peak_nodes for each in parts)
        total.drained = sum(each.drained for each in parts)
        total.buffer_core_hours = sum(each.buffer_core_hours for each in parts)
        series = zip(*(vars(each.timeline).values() for each in parts), strict=True)
        total.timeline = Timeline(*([sum(at) for at in zip(*each, strict=True)] for each in series))
        return total

    @property
    def instant_percent(self) -> float:
        return 100 - 100 * self.waited / max(1, len(self.waits))

    def advance(self, now: float, spare_nodes: int) -> None:
        buffer = self._buffer / 1000 + spare_nodes * self._node_cores
        hours = max(0.0, now - max(self._now, self._warmup)) / _HOUR
        self.node_hours += hours * self._nodes
        self.buffer_core_hours += hours * buffer
        width = self._length / SLICES
        first, self._last_slice = self._last_slice, self._slice(now)
        for index in range(first, self._last_slice + 1):
            share = (min(now, (index + 1) * width) - max(self._now, index * width)) / width
            self.timeline.demand[index] += share * self._demand / 1000
            self.timeline.buffer[index] += share * buffer
        self._now = now

    def node_changed(self, old: Node | None, new: Node | None) -> None:
        self._nodes += (new is not None) - (old is not None)
        self.peak_nodes = max(self.peak_nodes, self._nodes)

    def pod_changed(self, old: FullPod | None, new: FullPod | None) -> None:
        for pod, sign in ((old, -1), (new, 1)):
            if pod is not None and pod.node:
                if pod.role is Role.WORKLOAD:
                    self._demand += sign * pod.requests.get(CPU, 0)
                elif pod.role is Role.BUFFER:
                    self._buffer += sign * pod.requests.get(CPU, 0)

    def started(self, start: Start) -> None:
        arrival = self._now - start.wait
        self.timeline.started[index := self._slice(arrival)] += 1
        self.timeline.waited[index] += start.waited
        if round(arrival, 4) >= self._warmup:
            self.waits.append(start.wait)
            self.waited += start.waited
            self.never_started += not start.pod.node

    def restarted(self) -> None:
        self.drained += self._now >= self._warmup

    def _slice(self, time: float) -> int:
        return max(0, min(int(SLICES * time / self._length), SLICES - 1))
