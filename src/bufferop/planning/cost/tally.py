"""The sums behind a projection. Once they span a month, older days count less and less."""

from datetime import datetime
from math import exp, isclose

from bufferop.api.status import Projection
from bufferop.planning.cost.spending import MONTH

# The mean cost drifts while nothing happens, and each new figure is a write. So it is given anew
# when it is off by the larger share, or by the smaller one after so many seconds.
_FAR_OFF, _OFF, _REST = 0.1, 0.01, 600.0


class Tally:
    def __init__(self, stored: Projection | None, now: datetime) -> None:
        stored = stored or Projection(since=now.replace(microsecond=0))
        self._since, self._until = min(stored.since, now), now.timestamp()
        self._seconds = 0.0
        self._starts = float(stored.starts)
        self._instant = stored.starts * (stored.actual_instant_percent or 0) / 100
        self._would_be_instant = stored.starts * (stored.instant_percent or 0) / 100
        self._given: Projection | None = None
        """The last projection, until there is another start."""
        self._given_at = self._until
        self._mean = stored.nodes_per_month
        if self._mean is not None:
            self._seconds = min((now - self._since).total_seconds(), MONTH)

    def add_start(self, *, waited: bool, would_wait: bool) -> None:
        self._given = None
        self._starts += 1
        self._instant += not waited
        self._would_be_instant += not would_wait

    def add_cost(self, per_month: float, now: float) -> None:
        """For the time since the last call."""
        seconds, self._until = now - self._until, now
        if seconds <= 0:
            return
        total, mean = self._seconds + seconds, self._mean or 0
        self._mean = mean + (per_month - mean) * seconds / total
        self._seconds = min(total, MONTH)
        kept = exp((self._seconds - total) / MONTH)
        self._starts *= kept
        self._instant *= kept
        self._would_be_instant *= kept

    def mean_cost(self, at_first: float) -> float:
        return at_first if self._mean is None else self._mean

    def projection(self, per_month: float | None) -> Projection:
        """`per_month` is the cost at present, or None if that is not known."""

        def percent(starts: float) -> float | None:
            return min(100, round(100 * starts / self._starts, 2)) if self._starts else None

        mean = None if per_month is None else float(f"{self.mean_cost(per_month):.4g}")
        if self._given is not None and (mean is None) == (self._given.nodes_per_month is None):
            share = _FAR_OFF if self._until - self._given_at < _REST else _OFF
            if isclose(mean or 0, self._given.nodes_per_month or 0, rel_tol=share):
                return self._given
        self._given_at = self._until
        self._given = Projection(
            since=self._since,
            starts=round(self._starts),
            instant_percent=percent(self._would_be_instant),
            actual_instant_percent=percent(self._instant),
            nodes_per_month=mean,
        )
        return self._given
