"""What becomes of a bug in a controller: it is counted, logged, and if it lasts, told in status."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

import structlog

from bufferop.planning.finding import Finding
from bufferop.planning.reasons import Degraded
from bufferop.runtime.backoff import Backoff

_LASTING = 3
# Retries are at most 30 s apart, so a failure that has not come back by then is over.
_OVER_AFTER = 60.0

_log = structlog.get_logger()


@dataclass
class _Streak:
    error: str
    ends: asyncio.TimerHandle
    count: int = 0
    logging: Backoff = field(default_factory=lambda: Backoff(1, 60))


class Failures:
    def __init__(self, count: Callable[[str], None]) -> None:
        self.handlers: list[Callable[[], None]] = []
        """Each is told when a failure turns out to last, and when that is over."""
        self._count = count
        self._streaks: dict[tuple[str, str], _Streak] = {}

    def note(self, controller: str, config_uid: str, error: Exception) -> None:
        """One with no UID concerns all configs."""
        key = controller, config_uid
        ends = asyncio.get_running_loop().call_later(_OVER_AFTER, self._end, key)
        if (streak := self._streaks.get(key)) is None:
            streak = self._streaks[key] = _Streak(type(error).__name__, ends)
        else:
            streak.ends.cancel()
        streak.ends, streak.count = ends, streak.count + 1
        self._count(controller)
        if not streak.logging.remaining:
            streak.logging.fail()
            _log.error("controller failed", controller=controller, exc_info=error)
        if streak.count == _LASTING:
            self._changed()

    def lasting_for(self, config_uid: str) -> list[Finding]:
        return [
            Degraded.ControllerFailing(f"The controller {name} keeps raising {streak.error}.")
            for (name, uid), streak in self._streaks.items()
            if uid in ("", config_uid) and streak.count >= _LASTING
        ]

    def _end(self, key: tuple[str, str]) -> None:
        if self._streaks.pop(key).count >= _LASTING:
            self._changed()

    def _changed(self) -> None:
        for handler in self.handlers:
            handler()
