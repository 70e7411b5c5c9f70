import asyncio
import itertools

import pytest

from bufferop.runtime.backoff import TokenBucket
from bufferop.runtime.queue import WorkQueue
from bufferop.runtime.slow_start import slow_start_batch
from bufferop.runtime.watchdog import GRACE, Watchdog
from tests.support.virtual_time import now, on_virtual_time


async def runs(queue, seconds, workers=3, duration=1.0, then=lambda key: None):
    """Work the queue for a while, and return each run's key and start."""
    started = []

    async def work():
        while True:
            started.append((key := await queue.get(), now()))
            try:
                await asyncio.sleep(duration)
                then(key)
            finally:
                queue.done(key)

    tasks = [asyncio.create_task(work()) for _ in range(workers)]
    await asyncio.sleep(seconds)
    for task in tasks:
        task.cancel()
    return started


@on_virtual_time
async def test_a_key_waits_once():
    queue = WorkQueue()
    for key in "abab":
        queue.add(key)
    assert len(queue) == 2
    assert await runs(queue, 10) == [("a", 0), ("b", 0)]


@on_virtual_time
async def test_a_key_never_runs_twice_at_a_time_and_adds_during_a_run_cause_one_more():
    queue = WorkQueue()
    queue.add("a")
    for moment in (0.1, 0.2, 0.9):
        asyncio.get_running_loop().call_later(moment, queue.add, "a")
    assert await runs(queue, 10) == [("a", 0), ("a", 1)]


@on_virtual_time
async def test_churn_is_coalesced_and_cannot_postpone_work():
    queue = WorkQueue()
    for moment in range(0, 100, 3):
        asyncio.get_running_loop().call_later(moment, queue.add_after, "a", 10)
    assert await runs(queue, 40) == [("a", 10), ("a", 22), ("a", 34)]


@on_virtual_time
async def test_an_earlier_delay_replaces_a_later_one_and_a_discarded_key_never_comes():
    queue = WorkQueue()
    queue.add_after("a", 30)
    queue.add_after("a", 5)
    queue.add_after("b", 5)
    queue.discard("b")
    assert await runs(queue, 60) == [("a", 5)]


@on_virtual_time
async def test_retries_back_off_to_a_bound_until_forgotten():
    queue = WorkQueue(first_retry=1, longest_retry=8)
    queue.add("a")
    times = [time for _, time in await runs(queue, 60, duration=0, then=queue.retry)]
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    for gap, full in zip(gaps, (1, 2, 4, 8, 8, 8), strict=False):
        assert 0.75 * full <= gap <= full
    assert len(gaps) >= 6

    queue.forget("a")
    queue.retry("a")
    assert len(await runs(queue, 1.01)) == 1


@on_virtual_time
async def test_a_token_bucket_allows_its_burst_and_then_its_rate():
    bucket = TokenBucket(rate=2, burst=5)
    assert (bucket.take(9), bucket.take(9)) == (5, 0)
    await asyncio.sleep(1)
    assert bucket.take(9) == 2
    await asyncio.sleep(100)
    assert bucket.take(9) == 5


@on_virtual_time
async def test_creates_go_in_batches_of_1_2_4_and_stop_after_a_refusal():
    started = []

    async def write(item):
        started.append(now())
        await asyncio.sleep(1)
        if item == 4:
            raise PermissionError

    with pytest.raises(PermissionError):
        await slow_start_batch(range(100), write)
    assert started == [0, 1, 1, 2, 2, 2, 2]


@on_virtual_time
async def test_a_cancelled_batch_ends_first_and_no_other_starts():
    ended = []

    async def write(item):
        await asyncio.sleep(1)
        ended.append(item)

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(slow_start_batch(range(100), write), 1.5)
    assert sorted(ended) == [0, 1, 2]


@on_virtual_time
async def test_the_watchdog_names_a_step_only_while_it_is_overdue():
    watchdog = Watchdog()
    with watchdog.step("list", 10):
        await asyncio.sleep(10 + GRACE)
        assert watchdog.overdue() == []
        await asyncio.sleep(1)
        assert watchdog.overdue() == ["list"]
    assert watchdog.overdue() == []
