"""In a burst, buffer pods go at once for the pods that wait, and are replaced when it is over."""

from asyncio import sleep

import pytest

from tests.support import specs
from tests.support.scenes import spread
from tests.support.virtual_cluster import burst, on_virtual_cluster, until
from tests.support.virtual_time import now


def real_pods_running(cluster):
    return sum(pod.running and not pod.is_placeholder for pod in cluster.pods)


@on_virtual_cluster
async def test_one_preemption_frees_the_room_for_all_that_wait_and_no_more(cluster):
    config = await cluster.start(specs.fixed(120), cpu=120)

    await burst(cluster, config, 100)
    await until(lambda: real_pods_running(cluster) == 100, within=1)
    ended = now()

    assert (cluster.count("delete pods"), cluster.count("create pods")) == (99, 0)
    assert config.reason("Ready") == "WaitingForNodes"
    await until(lambda: len(config.pods) == 120, within=2)
    assert min(cluster.times("create pods")) >= ended
    await sleep(30)
    assert (config.running, config.group["ready"]) == (20, 20)
    assert cluster.count("patch bufferconfigs") <= 10
    assert cluster.metric("starts_saved_total") == 100


@on_virtual_cluster
async def test_a_burst_larger_than_the_buffer_does_not_keep_it_from_refilling(cluster):
    config = await cluster.start(specs.fixed(4), cpu=4)

    await burst(cluster, config, 10)
    await until(lambda: real_pods_running(cluster) == 4, within=1)

    await until(lambda: len(config.pods) == 4, within=2)


@on_virtual_cluster
async def test_pending_buffer_pods_go_too_so_that_they_do_not_take_the_room(cluster):
    config = await cluster.start(specs.fixed(8, control=specs.NO_COOLDOWN), cpu=8)
    config.resize(10)
    await sleep(1)

    await burst(cluster, config, 8)

    await until(lambda: real_pods_running(cluster) == 8, within=1)
    assert config.pods == []
    await until(lambda: len(config.pods) == 10, within=2)


@on_virtual_cluster
async def test_the_replacement_for_one_of_a_few_pods_does_not_wait(cluster):
    config = await cluster.start(specs.fixed(4), cpu=4)

    await burst(cluster, config, 4)

    await until(lambda: cluster.count("create pods") == 1, within=0.1)


@on_virtual_cluster
async def test_no_replacement_is_made_in_vain_between_a_controllers_first_batches(cluster):
    config = await cluster.start(specs.fixed(20), cpu=20)

    await burst(cluster, config, 3)
    await sleep(0.02)
    for index in range(12):
        cluster.add_pod(f"later-{index}", replica_set="web")

    await until(lambda: real_pods_running(cluster) == 15, within=1)
    assert (cluster.count("delete pods"), cluster.count("create pods")) == (14, 0)


@on_virtual_cluster
async def test_a_victim_that_is_slow_to_go_does_not_count_as_room_again(cluster):
    config = await cluster.start(specs.fixed(4), cpu=4)
    pods = [cluster.add_pod(f"web-{index}", replica_set="web") for index in range(2)]
    await sleep(0.1)

    cluster.preempt_for(pods[0], config.pods[0], deletes=False)
    await sleep(1)

    assert config.group["ready"] == 3


@pytest.mark.parametrize(
    "spec", [{"topologySpreadConstraints": [spread()]}, {"nodeSelector": {"pool": "other"}}]
)
@on_virtual_cluster
async def test_nothing_gives_way_to_pods_that_may_not_use_the_room(cluster, spec):
    config = await cluster.start(specs.fixed(4), cpu=4)

    await burst(cluster, config, 6, **spec)
    await sleep(3)

    assert (cluster.count("delete pods"), len(config.pods)) == (0, 4)


@on_virtual_cluster
async def test_a_steady_stream_puts_replacements_off_for_8_seconds_at_most(cluster):
    config = await cluster.start(specs.fixed(4), cpu=4)
    await burst(cluster, config, 10)
    started = now()

    for index in range(20):
        cluster.add_pod(f"late-{index}", replica_set="web")
        await sleep(0.5)

    assert 7 < min(cluster.times("create pods")) - started < 8.5
