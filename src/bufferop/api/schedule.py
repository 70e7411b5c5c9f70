"""`spec.schedules`: windows of time with sizes of their own."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Protocol
from zoneinfo import ZoneInfo

from cronsim import CronSimError
from pydantic import Field, field_validator

from bufferop.api import once
from bufferop.api.cron import NEVER, Cron
from bufferop.api.duration import PATTERN, check_duration, parse_duration
from bufferop.api.fields import (
    MAX_ITEMS,
    LabelSafeName,
    Model,
    field_rule,
    keyed_by,
    refuse_duplicates,
)
from bufferop.api.node_buffer import Count
from bufferop.api.sizing import MAX_BUFFER_PODS

# timestamp() fails for a day that its month does not have, and that refuses the value too.
_DATE_RULE = field_rule(
    f"!self.matches('{once.LIKE_A_DATE}') || self.matches('{once.PATTERN}')"
    " && timestamp(self.substring(0, 10) + 'T00:00:00Z').getFullYear() >= 2000",
    f"write a date that exists and a time, as in {once.EXAMPLE}, with any zone in timeZone",
)


class Starts(Protocol):
    def first_after(self, moment: datetime) -> datetime: ...


class Openings:
    """The last answer is kept, since every group asks again in every plan."""

    def __init__(self, starts: Starts) -> None:
        self._first_after = starts.first_after
        self._latest = self._next = NEVER

    def around(self, now: datetime, earlier: datetime) -> tuple[datetime, datetime]:
        """The latest start up to `now`, and the next. `earlier` is any start up to `now`."""
        if not self._latest <= now < self._next:
            latest, step = earlier, now - earlier
            while (later := self._first_after(latest)) <= now:
                # A window may have opened every minute for a year, so try to skip half the way.
                step /= 2
                skipped = self._first_after(max(latest, now - step))
                latest = skipped if skipped <= now else later
            self._latest, self._next = latest, later
        return self._latest, self._next


class ScheduledPods(Model):
    number: int | None = Field(None, ge=0, le=MAX_BUFFER_PODS)
    """Replaces bufferPods.number."""
    max: int | None = Field(None, ge=0, le=MAX_BUFFER_PODS)
    """Replaces bufferPods.max. To have no pods under a computed strategy, set both this and
    `number` to 0."""


class ScheduledPool(Model):
    name: LabelSafeName
    """A pool of nodeBuffer.nodePools."""
    count: Count
    """Replaces that pool's `count`."""


class ScheduledNodes(Model):
    count: Count | None = None
    """Replaces nodeBuffer.count."""
    node_pools: list[ScheduledPool] = Field(
        default_factory=list, max_length=MAX_ITEMS, json_schema_extra=keyed_by("name")
    )
    """Counts for single pools."""

    @field_validator("node_pools")
    @classmethod
    def _names_differ(cls, pools: list[ScheduledPool]) -> list[ScheduledPool]:
        refuse_duplicates("pools", [pool.name for pool in pools])
        return pools


class Schedule(Model):
    name: LabelSafeName
    """The name of the window in the status."""
    start: str = Field(max_length=256, json_schema_extra=_DATE_RULE)
    """When the window opens, as five cron fields: minute, hour, day, month and weekday. For a
    window that opens once, give a local date and time, such as 2027-01-01T19:45.

    A start that daylight saving skips happens when the clocks change, and one that it repeats
    happens once. A start whose hour is * follows the clock. As in cron, a start that sets both day
    fields takes either: `45 19 1 1 5` opens on 1 January and on every Friday of that month."""
    duration: str = Field(max_length=32, json_schema_extra={"pattern": PATTERN})
    """How long the window stays open, such as 45m, 1h30m or 2d, up to 366d. It is elapsed time, and
    not clock time."""
    time_zone: str | None = Field(None, max_length=64)
    """The time zone of `start`, such as Europe/Berlin. The default is UTC."""
    refill: bool | None = None
    """Set this to false to make the room good for one use, so that each new pod uses up its share.
    The default is true.

    A pod counts if it was created since the window opened and belongs to bufferPods.workload. With
    no workload, it must match podSelector and land on a node in scope. It counts whether it
    preempted a placeholder or found free room, and under `per` in the domain where it lands. Pods
    count by their requests, rounded up, so three pods of 1 core use up two buffer pods of 2 cores,
    but a replica of the workload uses up one at most. A spare node is used up by the first such pod
    on it or, in a window with no buffer pods, by pods that add up to a node elsewhere.

    While a pod that fits some node in scope is Pending, the placeholders that it could take stay. A
    placeholder that is lost in any other way is replaced. The size never falls below what the
    config would keep without the window, and no cooldown applies. The room is given up when the
    window closes, even if the config is invalid then. Each opening starts afresh. A new leader goes
    on from the count in the status, and misses pods that came and went while there was no
    leader."""
    buffer_pods: ScheduledPods | None = None
    """Sizes for the buffer pods while the window is open."""
    node_buffer: ScheduledNodes | None = None
    """Counts of spare nodes while the window is open. They need spec.nodeBuffer."""

    @field_validator("start")
    @classmethod
    def _is_a_start(cls, start: str) -> str:
        if once.is_like_a_date(start):
            _check_date(start)
        else:
            _check_cron(start)
        return start

    @field_validator("duration")
    @classmethod
    def _is_a_duration(cls, duration: str) -> str:
        return check_duration(duration)

    @field_validator("time_zone")
    @classmethod
    def _is_a_zone(cls, name: str | None) -> str | None:
        try:
            ZoneInfo("UTC" if name is None else name)
        except (LookupError, ValueError, OSError, TypeError):
            raise ValueError(f"{name!r} is not a time zone; write it like Asia/Shanghai") from None
        return name

    @property
    def lead(self) -> timedelta:
        """From the opening until pods begin to use the room up."""
        return timedelta()

    @cached_property
    def length(self) -> timedelta:
        return timedelta(seconds=parse_duration(self.duration) or 0)

    @cached_property
    def starts(self) -> Starts:
        zone = ZoneInfo(self.time_zone or "UTC")
        return (once.Once if once.is_like_a_date(self.start) else Cron)(self.start, zone)

    @cached_property
    def openings(self) -> Openings:
        return Openings(self.starts)

    @property
    def only_window(self) -> tuple[datetime, datetime] | None:
        """When it opens and closes, if it does so once."""
        if isinstance(self.starts, once.Once):
            return self.starts.moment, self.starts.moment + self.length
        return None

    def count_for(self, pool: str | None) -> Count | None:
        if self.node_buffer is None:
            return None
        if pool is None:
            return self.node_buffer.count
        return self._counts.get(pool)

    @cached_property
    def _counts(self) -> dict[str, Count]:
        pools = self.node_buffer.node_pools if self.node_buffer else ()
        return {each.name: each.count for each in pools}


def _check_date(start: str) -> None:
    try:
        once.Once(start)
    except ValueError as error:
        raise ValueError(f"{start!r} {error}") from None


def _check_cron(start: str) -> None:
    fix = 'write minute, hour, day, month and weekday, as in "30 8 * * 1-5"'
    if len(start.split()) != 5:
        raise ValueError(f"{start!r} does not have five fields; {fix}, or a date as {once.EXAMPLE}")
    try:
        cron = Cron(start)
    except (CronSimError, ValueError) as error:
        raise ValueError(f"{start!r}: {str(error).lower()}; {fix}") from None
    if not cron.ever_comes:
        raise ValueError(f"{start!r} never comes; {fix}")
