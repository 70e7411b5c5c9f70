"""The runs of a CronJob, as a window that opens before each and does not refill."""

import re
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSimError

from bufferop.api.cron import NEVER, Cron
from bufferop.api.duration import parse_duration
from bufferop.api.schedule import Schedule, Starts

RUNS = "cronjob"
"""The name of the window."""
DEFAULT_LEAD_TIME = "10m"
# A run that has not made its pods by then is not coming.
_GRACE = timedelta(minutes=5)
# The clock that stamps a pod may be behind the one that starts the run.
_SKEW = timedelta(seconds=10)
_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


class _Earlier(NamedTuple):
    runs: Cron
    by: timedelta

    def first_after(self, moment: datetime) -> datetime:
        run = self.runs.first_after(moment + self.by)
        return run if run == NEVER else run - self.by


class Runs(Schedule):
    """`start` is the run itself, and `duration` the time ahead of it."""

    @classmethod
    def of(cls, schedule: str, time_zone: str, lead_time: str | None = None) -> "Runs":
        """Raise ValueError for a schedule that names no fixed times."""
        if found := re.fullmatch(r"(?:CRON_)?TZ=(\S+)\s+(.*)", schedule.strip()):
            time_zone, schedule = found.groups()
        fields = _MACROS.get(schedule.strip(), schedule).replace("?", "*").split()
        if len(fields) != 5:
            raise ValueError("it does not have five fields")
        # To Kubernetes a day field with a step is set, so either day field may match.
        for index, days in ((2, "1-31"), (4, "0-6")):
            fields[index] = re.sub(r"^\*(?=/(?!1$))", days, fields[index])
        runs = cls.model_construct(
            name=RUNS,
            start=" ".join(fields),
            duration=lead_time or DEFAULT_LEAD_TIME,
            time_zone=time_zone or None,
            refill=False,
        )
        try:
            _ = runs.starts
        except (CronSimError, LookupError, OSError) as error:
            raise ValueError(str(error).lower()) from None
        return runs

    @property
    def lead(self) -> timedelta:
        return self._ahead - _SKEW

    @cached_property
    def length(self) -> timedelta:
        return self._ahead + _GRACE

    @cached_property
    def starts(self) -> Starts:
        zone = ZoneInfo(self.time_zone or "UTC")
        return _Earlier(Cron(self.start, zone, follows_clock=True), self._ahead)

    @cached_property
    def _ahead(self) -> timedelta:
        return timedelta(seconds=parse_duration(self.duration) or 0)
