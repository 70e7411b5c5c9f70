"""A rate-limited work queue.

A key waits at most once and is never worked on twice at a time. Adding it while it is worked on
gives exactly one more run. Of several delayed adds the earliest counts, so churn is coalesced and
can never put work off.
"""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

from bufferop.runtime.backoff import Backoff
from bufferop.runtime.clock import monotonic

K = TypeVar("K", bound=Hashable)


class WorkQueue(Generic[K]):
    def __init__(self, first_retry: float = 0.25, longest_retry: float = 30.0) -> None:
        self._retry_delays = (first_retry, longest_retry)
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._running: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, Backoff] = {}

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._running:
                self._ready.put_nowait(key)

    def add_after(self, key: K, delay: float) -> None:
        when = monotonic() + delay
        if (timer := self._timers.get(key)) is not None:
            if timer.when() <= when:
                return
            timer.cancel()
        self._timers[key] = asyncio.get_running_loop().call_at(when, self._fire, key)

    def retry(self, key: K) -> None:
        """Add the key after a delay that doubles each time, until `forget`."""
        backoff = self._failures.setdefault(key, Backoff(*self._retry_delays))
        self.add_after(key, backoff.fail())

    def forget(self, key: K) -> None:
        self._failures.pop(key, None)

    def discard(self, key: K) -> None:
        """Drop all that is remembered about a key whose object is gone."""
        self.forget(key)
        if (timer := self._timers.pop(key, None)) is not None:
            timer.cancel()

    def close(self) -> None:
        for key in list(self._timers):
            self.discard(key)

    async def get(self) -> K:
        """Wait for a key, which no other worker gets until `done`."""
        key = await self._ready.get()
        self._wanted.remove(key)
        self._running.add(key)
        return key

    def done(self, key: K) -> None:
        self._running.remove(key)
        if key in self._wanted:
            self._ready.put_nowait(key)

    def _fire(self, key: K) -> None:
        del self._timers[key]
        self.add(key)
