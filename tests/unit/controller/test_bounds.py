"""What one config can cost the others: turns of the event loop, memory, and a forged status."""

import asyncio
import gc
import json
import sys
import tracemalloc
import weakref
from contextlib import contextmanager

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bufferop.adaptive.stored import read_history
from bufferop.cluster import decode
from bufferop.controllers.bufferconfig.reconciler import Reconciler
from tests.support import large_specs, specs
from tests.support.from_schema import repaired, spec_from_schema
from tests.support.records import config as read
from tests.support.virtual_cluster import on_virtual_cluster, until

# Of functions, Python's and C's, in one turn of the event loop.
MOST_CALLS = 150_000
SECONDS_PER_CALL = 0.4e-6


@contextmanager
def calls_by_turn():
    """Count the operator's calls in each turn. They move the clock, as they would a real one."""
    clock, turns = asyncio.get_running_loop().clock, [0]
    select = clock.select

    def count(frame, event, _):
        if event.endswith("call") and frame.f_globals.get("__name__") not in not_the_operator:
            turns[-1] += 1
            clock.now += SECONDS_PER_CALL

    def next_turn(timeout=None):
        turns.append(0)
        return select(timeout)

    not_the_operator = {"copy", *(name for name in sys.modules if name.startswith("tests."))}
    clock.select = next_turn
    sys.setprofile(count)
    try:
        yield turns
    finally:
        sys.setprofile(None)
        del clock.select


@on_virtual_cluster
async def assert_short_turns(cluster, specs, nodes):
    for _ in range(nodes):
        cluster.add_node()
    read(specs[0])  # The operator builds its validators before it starts.
    configs = [cluster.add_config(spec, f"config-{index}") for index, spec in enumerate(specs)]
    with calls_by_turn() as turns:
        await cluster.start_controller()
        await until(lambda: all(each.status for each in configs), within=60)
    assert max(turns) < MOST_CALLS


@settings(max_examples=15, phases=[Phase.generate])
@given(st.integers(0, 2**32), st.sampled_from([18_000, 5_000, 40_000]))
def test_no_spec_that_the_schema_accepts_makes_a_turn_long(seed, size):
    spec = spec_from_schema(seed, size)
    assert_short_turns(specs=[spec, repaired(spec)], nodes=10)


def test_most_specs_from_the_schema_get_as_far_as_a_plan():
    assert sum(not read(repaired(spec_from_schema(seed, 5_000))).errors for seed in range(10)) >= 8


@pytest.mark.parametrize("name", large_specs.LARGE)
def test_a_large_spec_makes_no_turn_long(name):
    spec = large_specs.LARGE[name]
    few = min(2, spec["bufferPods"]["number"])  # The in-memory server is slow with large pods.
    assert_short_turns(specs=[specs.with_pods(spec, number=few, max=few)], nodes=50)


def test_many_configs_in_one_list_take_turns():
    assert_short_turns(specs=[large_specs.dates("0 0 * 2 1#5")] * 20, nodes=1)


def test_a_spec_with_too_many_values_is_refused_with_the_fix():
    assert read(large_specs.scheduled_pools(35)).errors == ()
    assert read(large_specs.scheduled_pools(40)).errors == (
        "spec: has more than 20000 fields and list entries in all; shorten its longest lists, or"
        " split it into several configs",
    )


def edition(stem):
    selector = {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": [stem] * 1000}]}
    spec = specs.with_pods(large_specs.long_affinity(5, 10, 1, stem), podSelector=selector)
    return spec | {"schedules": [specs.window(stem, "* * * * *", "1h", bufferPods={"number": 1})]}


def bytes_held(cluster):
    cluster.api.requests.clear()
    # Python keeps the names that C code has looked up, and they are traced to our lines.
    sys._clear_type_cache()
    gc.collect()
    ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/bufferop/*")])
    return sum(trace.size for trace in ours.traces)


@on_virtual_cluster
async def test_neither_edits_nor_a_deletion_leave_memory_behind(cluster):
    async def lifetime(stem, edits):
        config = cluster.add_config(edition(stem), stem)
        for edit in range(edits):
            config.edit(edition(f"{stem}{edit}"))
            await asyncio.sleep(5)
        held = bytes_held(cluster)
        assert config.running == 1
        config.delete()
        for pod in config.pods:
            cluster.delete_pod(pod)
        await asyncio.sleep(60)
        return held, bytes_held(cluster)

    # Earlier tests can leave one so full that its whole table is allocated again in this one.
    for cache in (decode._interned, decode._owner_name, decode._shared_time):
        cache.cache_clear()
    await cluster.start(specs.fixed(1))
    tracemalloc.start()
    try:
        one, before = await lifetime("a", edits=1)
        many, after = await lifetime("b", edits=10)
    finally:
        tracemalloc.stop()
    config_size = one - before
    assert config_size > 100_000
    assert many - one < config_size / 3
    assert after - before < config_size / 10


FUTURE = "9999-12-31T23:59:59Z"


def forged(size, **fields):
    times = {"lastRiseTime": FUTURE, "lastFallTime": "0001-01-01T00:00:00+14:00"}
    counts = {"wanted": size, "target": size, "current": size, "ready": 0, "explanation": ""}
    peaks = [{"size": size, "until": FUTURE}]
    return {"type": "buffer-pod", **counts, **times, "peaks": peaks, **fields}


async def restart_with(cluster, config, status):
    await cluster.controller.aclose()
    cluster.api.update("bufferconfigs", config.uid, {"status": status})
    await cluster.start_controller()
    await asyncio.sleep(5)


@pytest.mark.parametrize(
    ("spec", "most"),
    [
        (specs.fixed(2), 2),
        (specs.auto(number=2, cap=5, control={}), 5),
        (specs.fixed(2) | {"schedules": large_specs.dates("0 0 1 6 *")["schedules"][:1]}, 2),
    ],
)
@on_virtual_cluster
async def test_a_forged_status_is_cut_to_what_the_spec_could_ask_for(cluster, spec, most):
    config = await cluster.start(spec)
    junk = [forged(1000, type="node-anchor", anchor="spare", pool=f"p{n}") for n in range(199)]
    await restart_with(cluster, config, {"groups": [forged(10_000), *junk]})

    assert [group["target"] for group in config.status["groups"]] == [most]
    assert "9999" not in json.dumps(config.status)
    await until(lambda: config.group["target"] == 2, within=610)
    assert cluster.count("create pods") == cluster.count("delete pods") == 0


@on_virtual_cluster
async def test_an_invalid_config_does_not_keep_forged_groups(cluster):
    config = await cluster.start(specs.fixed(2))
    config.edit({"placeholderPod": {"labels": {"not a key": ""}}})
    junk = forged(1000, type="node-anchor", anchor="hold")
    await restart_with(cluster, config, {"groups": [forged(10_000), junk]})

    assert [group["target"] for group in config.status["groups"]] == [2]
    assert config.running == 2


@on_virtual_cluster
async def test_a_fall_keeps_its_running_pods_through_a_restart(cluster):
    config = await cluster.start(specs.fixed(10))
    config.resize(2)
    await asyncio.sleep(5)
    await restart_with(cluster, config, {})

    assert (config.group["target"], config.running) == (10, 10)
    await until(lambda: config.running == 2, within=600)


@on_virtual_cluster
async def test_a_forged_burst_is_capped_and_fades(cluster):
    config = await cluster.start(
        specs.computed("adaptive", {}, cap=8)
        | {"control": specs.NO_COOLDOWN | {"reconcileInterval": 900}}
    )
    history = read_history(config.status["adaptive"]["history"])
    history.inherited, history.inherited_at = 9, 1e15
    await restart_with(cluster, config, {"adaptive": {"history": history.text()}})

    assert len(config.pods) == 8
    await asyncio.sleep(6 * 3600)
    assert len(config.pods) == 7


@on_virtual_cluster
async def test_a_reconciler_is_freed_without_the_garbage_collector(cluster):
    """The collector skips those that exist when a term starts."""
    config = await cluster.start(specs.fixed(2, prePull={"images": ["a:1"]}))
    await asyncio.sleep(5)
    gc.unfreeze()
    gc.collect()
    [reconciler] = [weakref.ref(each) for each in gc.get_objects() if type(each) is Reconciler]
    gc.disable()
    try:
        config.delete()
        await asyncio.sleep(120)
        assert reconciler() is None
    finally:
        gc.enable()
