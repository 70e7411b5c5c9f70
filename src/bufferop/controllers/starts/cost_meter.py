"""What one config has cost so far. Each plan sets the rate until the next."""

from bufferop.api.config import BufferConfig
from bufferop.api.spec import HOURS_PER_MONTH, Pricing
from bufferop.api.status import Cost, Status
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.diff.members import Health, health_of
from bufferop.runtime.clock import monotonic
from bufferop.status.statistics import cost_of

_SECONDS_PER_MONTH = HOURS_PER_MONTH * 3600


class CostMeter:
    def __init__(self) -> None:
        self.rate: Cost | None = None
        """None while the config has no prices."""
        self._pricing: Pricing | None = None
        self._spent = (0.0, 0.0)
        self._since = 0.0

    def read(self) -> tuple[float, float]:
        """What the room has cost, and the nodes. Both start anew when the currency changes."""
        if self.rate is None:
            return 0.0, 0.0
        months = (monotonic() - self._since) / _SECONDS_PER_MONTH
        room, nodes = self._spent
        return room + months * self.rate.per_month, nodes + months * (
            self.rate.nodes_per_month or 0
        )

    def follow(self, config: BufferConfig, status: Status, snapshot: Snapshot) -> None:
        if config.spec is not None:
            self._pricing = config.spec.pricing
        rate = status.statistics.cost if status.statistics else None
        if rate is None and self._pricing is not None:
            # An invalid config has no statistics, but its placeholders stay.
            pods = snapshot.owned_by(config.namespace, config.uid)
            ready = [
                pod
                for pod in pods
                if not pod.terminating and health_of(pod, snapshot) is Health.READY
            ]
            rate = cost_of(ready, snapshot, self._pricing)
        goes_on = rate is not None and self.rate is not None and rate.currency == self.rate.currency
        self._spent = self.read() if goes_on else (0.0, 0.0)
        self.rate, self._since = rate, monotonic()
