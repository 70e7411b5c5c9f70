"""When the controller must hold back: on a stale cache, for a deleted config, and in a dry run."""

from asyncio import sleep

import pytest

from tests.support import specs
from tests.support.answers import slow
from tests.support.virtual_cluster import on_virtual_cluster, until


def fixed(number):
    return specs.fixed(number, control=specs.NO_COOLDOWN | {"reconcileInterval": 3600})


@pytest.mark.parametrize("resource", ["pods", "nodes", "deployments", "priorityclasses"])
@on_virtual_cluster
async def test_a_buffer_shrinks_only_once_a_broken_watch_is_back(cluster, resource):
    config = await cluster.start(fixed(4))
    cluster.api.break_watch(resource)
    await sleep(1)

    config.resize(1)
    await sleep(300)

    assert (config.group["wanted"], config.group["target"], len(config.pods)) == (1, 4, 4)
    cluster.api.heal()
    await until(lambda: len(config.pods) == 1, within=15)


@on_virtual_cluster
async def test_a_stale_cache_still_lets_a_buffer_grow_and_replace_a_failed_pod(cluster):
    config = await cluster.start(fixed(1))
    cluster.api.break_watch("nodes")
    await sleep(1)

    cluster.fail_pod(config.pods[0])
    config.resize(3)
    await sleep(1)

    assert config.running == len(config.pods) == 3


@on_virtual_cluster
async def test_nothing_is_written_until_every_list_has_come(cluster):
    config = await cluster.start(fixed(2))
    cluster.api.inject("list pods", slow(30))

    await cluster.start_controller()
    config.resize(3)
    await sleep(29)
    assert cluster.writes == []
    await sleep(2)

    assert (cluster.count("create pods"), config.running) == (1, 3)


@pytest.mark.parametrize("cascade", ["background", "foreground"])
@on_virtual_cluster
async def test_a_deleted_configs_pods_are_left_to_the_garbage_collector(cluster, cascade):
    config = await cluster.start(fixed(2))

    if cascade == "background":
        config.delete()
    else:
        deleting = {"metadata": {"deletionTimestamp": "2030-01-07T08:00:10Z"}}
        cluster.api.update("bufferconfigs", config.uid, deleting)
    await sleep(1)
    cluster.delete_pod(config.pods[0])
    await sleep(300)

    assert cluster.writes == []


@on_virtual_cluster
async def test_a_fill_starts_no_further_batch_once_its_config_is_deleted(cluster):
    config = await cluster.start(fixed(0))
    cluster.api.inject("create pods", slow(1))

    config.resize(50)
    await sleep(1.5)
    config.delete()
    await sleep(0.05)
    before = cluster.writes
    await sleep(60)

    assert cluster.writes == before
    assert cluster.count("create pods") < 8


@pytest.mark.parametrize("recreated", [False, True])
@on_virtual_cluster
async def test_a_deletion_that_the_watch_has_not_shown_is_noticed_at_the_status_write(
    cluster, recreated
):
    config = await cluster.start(fixed(2), cpu=2)
    cluster.api.stall_watch("bufferconfigs")
    config.delete()
    if recreated:
        cluster.add_config(fixed(1))
    cluster.add_pod("web", cpu="2")

    for _ in range(5):
        for pod in config.pods:
            cluster.delete_pod(pod)
        await sleep(5)

    assert (cluster.count("create pods"), config.pods) == (2, [])
    assert not any("status" in each for each in cluster.api.objects("bufferconfigs"))


@on_virtual_cluster
async def test_a_dry_run_writes_nothing_where_a_real_run_does(cluster):
    config = await cluster.start(fixed(2))
    await cluster.start_controller(dry_run=True)

    config.resize(1)
    cluster.add_config(fixed(1), "new")
    await sleep(300)

    assert (cluster.count("list bufferconfigs"), cluster.writes) == (1, [])
    await cluster.start_controller()
    await sleep(5)
    assert set(cluster.writes) == {
        "create pods",
        "patch pods",
        "delete pods",
        "patch bufferconfigs",
        "create events",
    }
