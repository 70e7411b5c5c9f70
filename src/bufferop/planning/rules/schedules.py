"""When a schedule's window is open. It is a function of the time alone: nothing is ever missed.

A start that daylight saving skips happens as the clocks change, and one that it repeats happens
the first time only. A start in every hour, `*`, simply follows the clock.
"""

from datetime import datetime

from bufferop.api.cron import NEVER
from bufferop.api.schedule import Schedule

_MAX_OVERLAPS = 1500


def is_open(schedule: Schedule, now: datetime) -> bool:
    return _earliest_unfinished(schedule, now) <= now


def is_over(schedule: Schedule, now: datetime) -> bool:
    return _earliest_unfinished(schedule, now) == NEVER


def next_edge(schedule: Schedule, now: datetime) -> datetime:
    """The next time at which `is_open` or `used_since` may change, or NEVER."""
    if (start := _earliest_unfinished(schedule, now)) > now:
        return start
    again = schedule.openings.around(now, start)[1] if schedule.refill is False else NEVER
    return min(start + schedule.length, again)


def used_since(schedule: Schedule, now: datetime) -> datetime | None:
    """For an open window that does not refill: from when pods use up its latest opening."""
    if schedule.refill is not False or (start := _earliest_unfinished(schedule, now)) > now:
        return None
    return schedule.openings.around(now, start)[0] + schedule.lead


def next_change(schedule: Schedule, now: datetime) -> datetime | None:
    """When the window closes or opens. One that opens again before it ends may never close."""
    was_open = is_open(schedule, now)
    for _ in range(_MAX_OVERLAPS):
        if (now := next_edge(schedule, now)) == NEVER:
            break
        if is_open(schedule, now) != was_open:
            return now
    return None


def _earliest_unfinished(schedule: Schedule, now: datetime) -> datetime:
    return schedule.starts.first_after(now - schedule.length)
