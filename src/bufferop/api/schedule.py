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
    """Stands in for bufferPods.number."""
    max: int | None = Field(None, ge=0, le=MAX_BUFFER_PODS)
    """Stands in for bufferPods.max. Under a computed strategy, no pods at all takes 0 here too."""


class ScheduledPool(Model):
    name: LabelSafeName
    """A pool of nodeBuffer.nodePools."""
    count: Count
    """Stands in for that pool's count."""


class ScheduledNodes(Model):
    count: Count | None = None
    """Stands in for nodeBuffer.count."""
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
    """Names the window in status."""
    start: str = Field(max_length=256, json_schema_extra=_DATE_RULE)
    """When the window opens, as five cron fields: minute, hour, day, month and weekday. Or a local
    date and time, such as 2027-01-01T19:45, for a window that opens once."""
    duration: str = Field(max_length=32, json_schema_extra={"pattern": PATTERN})
    """How long it stays open, such as 45m, 1h30m or 2d. It is elapsed time, not clock time."""
    time_zone: str | None = Field(None, max_length=64)
    """The zone of start, such as Europe/Berlin. Left out, UTC."""
    refill: bool | None = None
    """false makes the room good for one use: each pod that the buffer is for, and that is created
    while the window is open, uses up its share. Left out, true."""
    buffer_pods: ScheduledPods | None = None
    """Sizes for the buffer pods while the window is open."""
    node_buffer: ScheduledNodes | None = None
    """Counts of spare nodes while the window is open."""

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
