"""A store of records that follows the API server, and handlers that are told of each change.

The store is keyed by UID, so an object that is made anew under its old name is a deletion and an
addition, in that order. A handler gets (old, new), with None for "absent", and is not called when
the record stays the same. It runs between events, so it must be quick and must not raise.
"""

import asyncio
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

from bufferop.kube.client import Client
from bufferop.kube.errors import KubeError
from bufferop.runtime.clock import monotonic
from bufferop.runtime.codec import UNREADABLE, Codec, Item
from bufferop.runtime.turns import give_way
from bufferop.runtime.watchdog import Watchdog
from bufferop.runtime.watcher import (
    Connected,
    Interrupted,
    Listed,
    Watcher,
    WatchTiming,
    is_unavailable,
)

T = TypeVar("T")

_COPIED_IN_ONE_STEP = 10_000


class Informer(Generic[T]):
    def __init__(
        self,
        client: Client,
        path: str | Sequence[str],
        codec: Codec[T],
        handlers: list[Callable[[T | None, T | None], None]],
        watchdog: Watchdog,
        timing: WatchTiming = WatchTiming(),  # noqa: B008 (frozen)
    ) -> None:
        self.store: dict[str, T] = {}
        self.handlers = handlers
        self.fresh_handlers: list[Callable[[], None]] = []
        self.synced = asyncio.Event()
        """Set once the handlers have had a whole list, and clear while they are given another."""
        self._watcher = Watcher(client, path, codec, watchdog, timing)
        self._paths = [path] if isinstance(path, str) else path
        self._sibling = partial(Informer[T], client, codec=codec, watchdog=watchdog, timing=timing)
        self.optional = timing.optional_retry is not None
        self.unavailable: KubeError | None = None
        """Why an optional resource cannot be read. Its store is then empty, and counts as fresh."""
        self._heard_at = monotonic()
        self._catch_up = timing.proven_after
        self._fresh_from: float | None = None
        self._relist = _Relist[T]({})

    @property
    def path(self) -> str:
        return self._watcher.path

    @property
    def fresh(self) -> bool:
        """Whether, as far as we can tell, the store is keeping up with the server."""
        return self._fresh_from is not None and monotonic() >= self._fresh_from

    @property
    def age(self) -> float:
        """Seconds since the last sign that the store is current."""
        return monotonic() - self._heard_at

    def within(self, namespace: str) -> "Informer[T]":
        """A new one for the same resource and handlers, in one namespace."""
        split = (each.rpartition("/") for each in self._paths)
        paths = [f"{root}/namespaces/{namespace}/{resource}" for root, _, resource in split]
        return self._sibling(paths, handlers=self.handlers)

    async def list_once(self) -> None:
        """Fill the store, or raise KubeError. Should `run` follow, it watches from there."""
        try:
            async with aclosing(self._watcher.pages()) as pages:
                async for page in pages:
                    await self._take_page(page)
        except KubeError as error:
            if not (self.optional and is_unavailable(error)):
                raise
            await self._do_without(error)

    async def run(self) -> None:
        async with aclosing(self._watcher.updates()) as updates:
            async for update in updates:
                match update:
                    case Item():
                        self._apply(update)
                    case Listed():
                        await self._take_page(update)
                    case Connected() if self._fresh_from is None:
                        self._fresh_in(self._catch_up)
                    case Interrupted(error) if self.optional and is_unavailable(error):
                        await self._do_without(error)
                    case Interrupted():
                        self._fresh_from = None
                if (now := monotonic()) >= (self._fresh_from or math.inf):
                    self._heard_at = now

    async def _do_without(self, error: KubeError) -> None:
        await self._take_page(Listed([], first=True, last=True))
        self.unavailable = error

    def _apply(self, item: Item[T]) -> None:
        old, new = self.store.get(item.uid), item.record
        if new is UNREADABLE or new == old:
            return
        # The old key goes too, or each record that has changed would keep two copies of its UID.
        self.store.pop(item.uid, None)
        if new is not None:
            self.store[item.uid] = new
        for handler in self.handlers:
            handler(old, new)

    async def _take_page(self, page: Listed[T]) -> None:
        if page.first:
            self._relist = _Relist(await _copy_in_steps(self.store))
        self._relist.add(page.items)
        if not page.last:
            return
        relist, self._relist = self._relist, _Relist({})
        self.synced.clear()
        self.unavailable = None
        for item in relist.changes():
            await give_way()
            self._apply(item)
        self._fresh_in(0)
        self.synced.set()

    def _fresh_in(self, seconds: float) -> None:
        self._fresh_from = monotonic() + seconds
        for handler in self.fresh_handlers:
            asyncio.get_running_loop().call_later(seconds, handler)


async def _copy_in_steps(store: dict[str, T]) -> dict[str, T]:
    copy: dict[str, T] = {}
    items = iter(store.items())
    while len(copy) < len(store):
        await give_way()
        copy.update(islice(items, _COPIED_IN_ONE_STEP))
    return copy


class _Relist(Generic[T]):
    """How a list differs from the store. Records that did not change are dropped at once."""

    def __init__(self, unseen: dict[str, T]) -> None:
        self._unseen = unseen
        self._changed: dict[str, T] = {}

    def add(self, items: list[Item[T]]) -> None:
        for uid, record in items:
            if record is not None:
                old = self._unseen.pop(uid, None)
                if record is not UNREADABLE and record != old:
                    self._changed[uid] = record

    def changes(self) -> Iterator[Item[T]]:
        for uid in self._unseen:
            yield Item(uid, None)
        for uid, record in self._changed.items():
            yield Item(uid, record)
