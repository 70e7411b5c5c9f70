"""Writing one config's status, and the Events for what changed in it.

We compare with what we last wrote and not with the store, which may not show that yet. Targets
are written at once. So are counts and reasons, but a run of changes gets one write a second.
Other details and the room wait for 3 s, and statistics for `reconcileInterval`. A status that has
not changed is not written.
"""

import math
from functools import partial
from http import HTTPStatus
from typing import Any

import structlog

from bufferop.api.config import read_status
from bufferop.api.spec import Control
from bufferop.api.status import Status
from bufferop.cache.configs import StoredConfig, fetch_config
from bufferop.controllers.result import Lane, Result
from bufferop.kube.client import JSON_PATCH, Client
from bufferop.kube.errors import KubeError, has_status
from bufferop.runtime.backoff import Backoff, TokenBucket
from bufferop.runtime.clock import monotonic
from bufferop.runtime.events import EventRecorder
from bufferop.runtime.turns import give_way
from bufferop.status.events import events_between

_PROGRESS_PAUSE = 1.0
# For what follows demand or quotes the scheduler, and so may change all the time.
_DETAIL_PAUSE = 3.0
# Those that follow demand. The other conditions are always written at once.
_DETAIL_CONDITIONS = ("CoolingDown", "Limited")

# The second is how a patch's failed test comes back.
_MAY_BE_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY)

_log = structlog.get_logger()


class StatusWriter:
    def __init__(
        self, client: Client, events: EventRecorder, stored: StoredConfig, found: Status
    ) -> None:
        self.stored = stored
        self.is_gone = stored.terminating
        """A write can show this before the watch does."""
        self._client = client
        self._events = events
        self._written = found
        self._written_at = -math.inf
        self._verified = b""
        self._in_doubt = False
        """A write may have landed after `_written`, so equality with that proves nothing."""
        self._lane = Lane(Backoff(0.25, 30))
        self._prompt_writes = TokenBucket(rate=0.2, burst=2)

    def seen(self, stored: StoredConfig | None) -> None:
        self.stored = stored or self.stored
        self.is_gone |= stored is None or stored.terminating

    def write(self, status: Status, control: Control, result: Result) -> None:
        if not result.may_use(self._lane):
            return
        if status == self._written and self._is_stored(self.stored) and not self._in_doubt:
            return
        pause = 0 if self._in_doubt else self._pause(status, control.reconcile_interval)
        if (delay := self._written_at + pause - monotonic()) > 0:
            result.again_in.append(delay)
        else:
            result.send(self._lane, partial(self._patch, self.stored, status))

    async def _patch(self, stored: StoredConfig, status: Status) -> bool:
        await give_way()
        patch = [
            # A config made anew under the same name must not inherit this one's cooldowns.
            {"op": "test", "path": "/metadata/uid", "value": stored.uid},
            {"op": "add", "path": "/status", "value": status.manifest()},
        ]
        try:
            await self._client.request(
                "PATCH", f"{stored.path}/status", patch, content_type=JSON_PATCH
            )
        except KubeError as error:
            self._in_doubt |= error.may_have_happened
            if has_status(error, *_MAY_BE_GONE) and not await self._exists(stored):
                # Otherwise we would replace each pod that the garbage collector deletes.
                self.is_gone = True
            if not self.is_gone:
                raise
            return True
        for event in events_between(self._written, status):
            reason, warning = event.reason.name, event.reason.severity != "normal"
            (_log.warning if warning else _log.info)(event.message, reason=reason)
            self._events.record(stored.reference, reason, event.message, warning=warning)
        self._written, self._written_at = status, monotonic()
        self._verified, self._in_doubt = b"", False
        return False

    def _pause(self, status: Status, interval: float) -> float:
        """The seconds from the last write until this one."""
        written = self._written
        if _targets(written) != _targets(status):
            return 0.0
        if _progress(written) != _progress(status):
            return 0.0 if self._prompt_writes.take(1) else _PROGRESS_PAUSE
        return _DETAIL_PAUSE if _details(written) != _details(status) else interval

    async def _exists(self, stored: StoredConfig) -> bool:
        found = await fetch_config(self._client, stored.namespace, stored.name)
        return found is not None and found[0].uid == stored.uid

    def _is_stored(self, stored: StoredConfig) -> bool:
        """False if somebody changed the status, or if our last write has not come back yet."""
        if stored.status != self._verified and read_status(stored.status) == self._written:
            self._verified = stored.status
        return stored.status == self._verified


def _targets(status: Status) -> Any:
    valid = status.condition("Valid")
    targets = [each.target for each in status.groups]
    verdicts = valid and valid.reason, status.is_budget_spent
    return status.observed_generation, targets, status.node_sets, verdicts


def _progress(status: Status) -> Any:
    return (
        [(each.desired, each.current, each.ready, each.outdated) for each in status.groups],
        [
            (each.status, each.reason)
            for each in status.conditions
            if each.type not in _DETAIL_CONDITIONS
        ],
    )


def _details(status: Status) -> Any:
    sizes = [
        (each.wanted, each.would_hold, each.peaks, each.last_rise_time, each.last_fall_time)
        for each in status.groups
    ]
    room = status.statistics and status.statistics.room_for_pods
    rate = status.budget and status.budget.spending.per_month
    return status.conditions, sizes, room, status.used_room, rate
