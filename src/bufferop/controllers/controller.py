"""What every controller is: handlers that fill a queue, and a `reconcile` for each key in it.

A key is never reconciled twice at a time. An exception in a handler, a reconcile or a request goes
to `failures` and no further, and the key is tried again with back-off.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from math import inf
from typing import Any, Generic, TypeVar

from bufferop.controllers.result import Lane, Request, Result
from bufferop.controllers.shared import Shared
from bufferop.kube.errors import KubeError
from bufferop.runtime.queue import WorkQueue

K = TypeVar("K", bound=Hashable)

_WORKERS = 8
# A key that takes longer is waiting for the API server, as behind a slow webhook. It goes on, but
# its worker takes the next, so that slow namespaces cannot hold them all.
_WORKER_HELD_FOR = 0.1
# A timer may fire a hair early. The rest of its delay must not be spent spinning.
_SHORTEST_DELAY = 0.001


class Controller(ABC, Generic[K]):
    name: str

    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self.queue: WorkQueue[K] = WorkQueue()
        self.tasks = asyncio.TaskGroup()

    @abstractmethod
    async def reconcile(self, key: K, result: Result) -> None: ...

    async def start(self) -> None:
        """Called when the cache is full, before the first reconcile."""

    def observing(self, key: K, errors: list[Exception]) -> AbstractContextManager[None]:
        """It spans a reconcile and its requests. By its end, `errors` has all that they raised."""
        return nullcontext()

    def watch(self, handlers: list[Any], handler: Callable[..., None]) -> None:
        def guarded(*event: object) -> None:
            try:
                handler(*event)
            except Exception as error:
                self.shared.failures.note(self.name, "", error)

        handlers.append(guarded)

    async def run(self) -> None:
        try:
            async with self.tasks:
                await self.start()
                for _ in range(_WORKERS):
                    self.tasks.create_task(self._work())
        finally:
            self.queue.close()

    async def _work(self) -> None:
        while True:
            task = self.tasks.create_task(self._process(await self.queue.get()))
            await asyncio.wait([task], timeout=_WORKER_HELD_FOR)

    async def _process(self, key: K) -> None:
        result, errors = Result(), list[Exception]()
        with self.observing(key, errors):
            try:
                await self.reconcile(key, result)
                self.queue.forget(key)
            except Exception as error:
                self._note(key, error, errors)
                self.queue.retry(key)
            finally:
                self.queue.done(key)
            if (delay := min(result.again_in, default=inf)) < inf:
                self.queue.add_after(key, max(_SHORTEST_DELAY, delay))
            async with asyncio.TaskGroup() as others:
                for each in result.requests[1:]:
                    others.create_task(self._send(key, *each, errors))
                for each in result.requests[:1]:
                    await self._send(key, *each, errors)

    async def _send(self, key: K, lane: Lane, request: Request, errors: list[Exception]) -> None:
        try:
            again = await request()
            lane.backoff.reset()
        except Exception as error:
            self._note(key, error, errors)
            again = True
            lane.backoff.fail(error.retry_after if isinstance(error, KubeError) else 0)
        lane.busy_until = -inf
        if again or lane.is_awaited:
            self.queue.add(key)

    def _note(self, key: K, error: Exception, errors: list[Exception]) -> None:
        errors.append(error)
        if not isinstance(error, KubeError):
            is_config = key in self.shared.cache.configs.store
            self.shared.failures.note(self.name, str(key) if is_config else "", error)
