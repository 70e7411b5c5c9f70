"""From the size that is wanted to the size that the cooldowns allow.

All that this remembers is in a group's status, so it survives a restart. A size that stays the
same changes nothing in that memory, so a cluster at rest causes no writes.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from bufferop.api.spec import Control
from bufferop.api.status import MAX_PEAKS, GroupStatus, Peak, Status
from bufferop.planning.rules.size import Size
from bufferop.planning.sizing.caps import was_capped


@dataclass(frozen=True)
class Wait:
    direction: Literal["up", "down"]
    until: datetime


@dataclass(frozen=True)
class Target:
    size: Size
    """What the rules ask for."""
    count: int
    """What the cooldowns allow."""
    last_rise: datetime | None = None
    last_fall: datetime | None = None
    peaks: tuple[Peak, ...] = ()
    """Oldest first, each smaller than the one before."""
    wait: Wait | None = None
    windows: tuple[str, ...] = ()
    """The open windows that the target has been adjusted for."""


def apply_cooldowns(
    size: Size, previous: GroupStatus | None, control: Control, now: datetime, *, may_fall: bool
) -> Target:
    if size.is_one_off:
        count = size.wanted + size.claimed
        count = count if size.ceiling is None else min(count, size.ceiling)
        count = max(count, previous.target) if previous and not may_fall else count
        return Target(size, count, windows=size.windows)
    return _cooled(size, previous, control, now, may_fall=may_fall)


def _cooled(
    size: Size, previous: GroupStatus | None, control: Control, now: datetime, *, may_fall: bool
) -> Target:
    wanted = size.wanted
    if previous is None:
        return Target(size, wanted, last_rise=now if wanted else None, windows=size.windows)

    rises_at_once = size.is_forecast or was_capped(previous)
    up = timedelta(seconds=0 if rises_at_once else control.scale_up_cooldown)
    down = timedelta(seconds=control.scale_down_cooldown)
    windows = tuple(previous.windows or ())
    if size.nodes is not None or size.windows != windows:
        up = down = timedelta(0)
    # A time in the future means that a clock has jumped. It must not stretch a cooldown.
    last_rise = previous.last_rise_time and min(previous.last_rise_time, now)
    last_fall = previous.last_fall_time and min(previous.last_fall_time, now)
    peaks = _peaks(previous, wanted, now, down) if size.computed else ()

    target = previous.target
    if wanted > target and _end(up, now, last_rise) <= now:
        target, last_rise = wanted, now
    elif wanted < target and may_fall:
        if _end(down, now, last_rise, last_fall) <= now:
            target = peaks[0].size if peaks else wanted
        if size.ceiling is not None:
            target = min(target, size.ceiling)
        if target < previous.target:
            last_fall = now

    wait = None
    if wanted > target:
        wait = Wait("up", _end(up, now, last_rise))
    elif wanted < target:
        holding = [peak.until for peak in peaks if peak.size >= target]
        until = _end(down, now, last_rise, last_fall, *holding)
        wait = Wait("down", until) if until > now else None
    windows = size.windows if target == wanted else windows
    return Target(
        size, target, last_rise, last_fall, peaks if wanted < target else (), wait, windows
    )


def shifted(status: Status, jump: timedelta) -> Status:
    """Move every stored time by a clock's jump, so that no cooldown is cut short or stretched."""

    def shift(group: GroupStatus) -> GroupStatus:
        peaks = [Peak(size=peak.size, until=peak.until + jump) for peak in group.peaks or ()]
        times = {
            "last_rise_time": group.last_rise_time and group.last_rise_time + jump,
            "last_fall_time": group.last_fall_time and group.last_fall_time + jump,
        }
        return group.model_copy(update={**times, "peaks": peaks or None})

    return status.model_copy(update={"groups": [shift(group) for group in status.groups]})


def _end(cooldown: timedelta, now: datetime, *starts: datetime | None) -> datetime:
    return max((start + cooldown for start in starts if start is not None), default=now)


def _peaks(
    previous: GroupStatus, wanted: int, now: datetime, window: timedelta
) -> tuple[Peak, ...]:
    """The sizes above `wanted` that were wanted within the window.

    The last wanted size counts as wanted until now, since we do not know when it changed.
    """

    def slot(time: datetime) -> int:
        return int(time.timestamp() * (MAX_PEAKS - 1)) // int(window.total_seconds())

    peaks: list[Peak] = []
    for peak in (*(previous.peaks or ()), Peak(size=previous.wanted, until=now)):
        size, until = min(peak.size, previous.target), min(peak.until, now)
        if size <= wanted or until + window <= now:
            continue
        # The window is cut into slots that keep one peak each, so that the list stays short.
        # That can delay a fall by one slot, and never hastens one.
        while peaks and (peaks[-1].size <= size or slot(peaks[-1].until) >= slot(until)):
            dropped = peaks.pop()
            size, until = max(size, dropped.size), max(until, dropped.until)
        peaks.append(Peak(size=size, until=until))
    return tuple(peaks)
