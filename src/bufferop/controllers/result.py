"""What a reconcile leaves behind: the requests to send, and when to look again.

A reconcile that sends its requests this way never waits for the API server, so one that hangs holds
up only its own lane.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from math import inf

from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic

Request = Callable[[], Awaitable[bool]]
"""It returns whether to reconcile again at once. A KubeError makes its lane back off."""


@dataclass
class Lane:
    """Requests that go one after another."""

    backoff: Backoff = field(default_factory=lambda: Backoff(0.5, 30))
    patience: float = inf
    """A request that has had no answer for this long no longer holds up the next."""
    busy_until: float = -inf
    is_awaited: bool = False


@dataclass
class Result:
    again_in: list[float] = field(default_factory=list)
    """Seconds after which there is something to do although no event comes."""
    requests: list[tuple[Lane, Request]] = field(default_factory=list)

    def may_use(self, lane: Lane) -> bool:
        """If not, there will be another reconcile when it may."""
        if (wait := max(lane.busy_until, lane.backoff.ready_at) - monotonic()) > 0:
            lane.is_awaited = True
            self.again_in.append(wait)
        return wait <= 0

    def send(self, lane: Lane, request: Request) -> None:
        lane.busy_until, lane.is_awaited = monotonic() + lane.patience, False
        self.again_in.append(lane.patience)
        self.requests.append((lane, request))
