"""Deleting the configs that `bufferop reserve` made, once their window is over."""

from datetime import UTC, datetime
from functools import partial

import structlog

from bufferop.cache.configs import StoredConfig, fetch_config
from bufferop.controllers.controller import Controller
from bufferop.controllers.result import Lane, Result
from bufferop.controllers.shared import Shared
from bufferop.runtime.backoff import Backoff

# A timer does not notice a jump of the wall clock.
_LONGEST_SLEEP = 300.0

_log = structlog.get_logger()


class ReservationsController(Controller[str]):
    """Its keys are the UIDs of configs."""

    name = "reservations"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._lanes: dict[str, Lane] = {}

    async def start(self) -> None:
        self.watch(self.shared.cache.configs.handlers, self._config_changed)
        for stored in self.shared.cache.configs.store.values():
            self._config_changed(None, stored)

    async def reconcile(self, uid: str, result: Result) -> None:
        stored = self.shared.cache.configs.store.get(uid)
        if stored is None or (left := _seconds_left(stored)) is None:
            self._lanes.pop(uid, None)
        elif left > 0:
            result.again_in.append(min(left, _LONGEST_SLEEP))
        elif result.may_use(lane := self._lanes.setdefault(uid, Lane(Backoff(1, 600)))):
            result.send(lane, partial(self._delete, stored))

    def _config_changed(self, old: StoredConfig | None, new: StoredConfig | None) -> None:
        if (stored := new or old) and stored.is_reservation:
            self.queue.add(stored.uid)

    async def _delete(self, known: StoredConfig) -> bool:
        """It is read again, and deleted only as read, in case it has just been renewed."""
        client = self.shared.client
        if found := await fetch_config(client, known.namespace, known.name):
            stored, version = found
            if (left := _seconds_left(stored)) is not None and left <= 0:
                await client.request(
                    "DELETE", stored.path, {"preconditions": {"resourceVersion": version}}
                )
                _log.info("deleted a reservation", config=f"{stored.namespace}/{stored.name}")
        return False


def _seconds_left(stored: StoredConfig) -> float | None:
    """None for a config that is to stay, such as one that was edited into a lasting buffer."""
    if not stored.is_reservation or stored.terminating or (spec := stored.read().spec) is None:
        return None
    windows = [each.only_window for each in spec.schedules]
    pods = spec.buffer_pods
    if (
        pods.number
        or pods.strategy != "fixed"
        or pods.has_runs
        or spec.node_buffer
        or not (windows and all(windows))
    ):
        return None
    return (max(each[1] for each in windows if each) - datetime.now(UTC)).total_seconds()
