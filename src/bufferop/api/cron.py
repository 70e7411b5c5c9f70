"""The starts that five cron fields name, each found in a bounded number of steps.

cronsim reads the fields and knows about daylight saving. It looks for a date day by day, though,
for up to 50 years. Which days of a month match depends only on the month's length and its first
weekday, so here each of those 28 kinds of month is worked out once, as a set of bits.
"""

import copy
from calendar import monthrange
from datetime import UTC, date, datetime, time, tzinfo

from cronsim import CronSim

NEVER = datetime.max.replace(tzinfo=UTC)

_LENGTHS = {2: (28, 29), 4: (30,), 6: (30,), 9: (30,), 11: (30,)}
_EVERY_WEEK = sum(1 << day for day in range(0, 35, 7))


class Cron:
    """Raises CronSimError or ValueError for fields that cannot be read."""

    def __init__(self, fields: str, zone: tzinfo = UTC, *, follows_clock: bool = False) -> None:
        """With `follows_clock`, daylight saving skips a start or repeats it, as for a CronJob."""
        minute, hour, *days = fields.split()
        if hour != "*" and zone is not UTC:
            # cronsim, like cron, minds daylight saving only where neither field starts with a star.
            fields = " ".join([minute.replace("*", "0-59"), hour.replace("*", "0-23"), *days])
        self._zone = zone
        self._search = _Search(fields, zone)
        if follows_clock:
            self._search.fixup_tz = None
        self._asked = self._answer = NEVER
        self.ever_comes = self._search.has_a_day()
        self.takes_either_day = not self._search.day_and
        """Whether both day fields are set, so that a day needs to match only one of them."""

    def first_after(self, moment: datetime) -> datetime:
        """In UTC: within one zone Python compares wall clocks, and an hour can come twice."""
        if self.ever_comes and not self._asked <= moment < self._answer:
            search = copy.copy(self._search)
            local = moment.astimezone(self._zone).replace(microsecond=0)
            search.dt = local.replace(tzinfo=None) if search.fixup_tz else local
            starts = (each.astimezone(UTC) for each in search)
            self._asked = moment
            self._answer = next((start for start in starts if start > moment), NEVER)
        return self._answer


class _Search(CronSim):
    def __init__(self, fields: str, zone: tzinfo) -> None:
        super().__init__(fields, datetime.fromtimestamp(0, zone))
        self._numbered = sum(1 << day for day in self.days if day > 0)
        self._by_kind: dict[tuple[int, int], int] = {}

    def has_a_day(self) -> bool:
        lengths = {length for month in self.months for length in _LENGTHS.get(month, (31,))}
        return any(self._days_in(first, length) for length in lengths for first in range(7))

    def advance_day(self) -> bool:
        """Go straight to the next day that matches, and return whether that is not today."""
        today = self.dt.date()
        year, month, day = today.year, today.month, today.day
        while not (left := month in self.months and self._days_in(*monthrange(year, month)) >> day):
            year, month, day = year + month // 12, month % 12 + 1, 1
        found = date(year, month, day + (left & -left).bit_length() - 1)
        if found != today:
            self.dt = datetime.combine(found, time(), self.dt.tzinfo)
        return found != today

    def _days_in(self, first: int, length: int) -> int:
        """Bit n is set if day n matches. `first` is the weekday of day 1, with Monday as 0."""
        if (first, length) not in self._by_kind:
            dates, weekdays = self._dates(first, length), self._weekdays(first, length)
            days = dates & weekdays if self.day_and else dates | weekdays
            self._by_kind[first, length] = days & ((2 << length) - 1)
        return self._by_kind[first, length]

    def _dates(self, first: int, length: int) -> int:
        past_friday = max(0, (first + length - 1) % 7 - 4)
        last = (self.LAST in self.days) << length
        return self._numbered | last | (self.LAST_WEEKDAY in self.days) << length - past_friday

    def _weekdays(self, first: int, length: int) -> int:
        days = 0
        for each in self.weekdays:
            weekday, nth = (each, 0) if isinstance(each, int) else each
            earliest = (weekday - 1 - first) % 7 + 1
            if nth == self.LAST:
                nth = (length - earliest) // 7 + 1
            days |= 1 << earliest + 7 * (nth - 1) if nth else _EVERY_WEEK << earliest
        return days
