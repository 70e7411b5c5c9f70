"""Slow start, as in the ReplicaSet controller: when every write would be refused, few are sent."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from bufferop.runtime.turns import give_way

T = TypeVar("T")

LARGEST_BATCH = 32
_DRAIN_SECONDS = 3.0


async def slow_start_batch(
    items: Sequence[T],
    write: Callable[[T], Awaitable[None]],
    go_on: Callable[[], bool] = lambda: True,
    first: int = 1,
) -> None:
    """Write in batches of 1, 2, 4 and so on. After a batch with a failure, raise that and stop.

    `go_on` is asked before each batch.

    When cancelled, this first gives the running batch a moment to end, so that the next leader
    finds its results and does not repeat them.
    """

    async def in_turn(item: T) -> None:
        await give_way()
        await write(item)

    done, size = 0, first
    while done < len(items) and go_on():
        batch = asyncio.gather(*map(in_turn, items[done : done + size]), return_exceptions=True)
        try:
            outcomes = await asyncio.shield(batch)
        except asyncio.CancelledError:
            with suppress(TimeoutError):
                await asyncio.wait_for(batch, _DRAIN_SECONDS)
            raise
        for outcome in outcomes:
            if outcome is not None:
                raise outcome
        done, size = done + size, min(2 * size, LARGEST_BATCH)
