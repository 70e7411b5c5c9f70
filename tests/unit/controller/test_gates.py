"""A new placeholder is kept from the scheduler until it has been judged, and no longer."""

from asyncio import sleep

from tests.support import specs
from tests.support.answers import refused
from tests.support.virtual_cluster import on_virtual_cluster, until


@on_virtual_cluster
async def test_a_replacement_costs_one_create_and_one_patch(cluster):
    config = await cluster.start(specs.fixed(3))

    cluster.delete_pod(config.pods[0])
    await sleep(60)

    (created,), (lifted,) = cluster.times("create pods"), cluster.times("patch pods")
    assert (config.running, lifted - created < 0.05) == (3, True)


@on_virtual_cluster
async def test_a_new_leader_lifts_the_gates_that_the_last_one_left(cluster):
    cluster.add_node()
    cluster.api.inject("patch pods", refused(503))
    config = cluster.add_config(specs.fixed(3))
    await cluster.start_controller()
    await sleep(100)
    assert "scheduling gates" in config.condition("Ready")["message"]
    assert cluster.count("patch pods") < 40

    await cluster.start_controller()
    cluster.api.heal()

    await until(lambda: config.running == 3, within=2)
    assert cluster.count("create pods") == 3


@on_virtual_cluster
async def test_a_buffer_fills_where_pods_may_not_be_patched(cluster):
    cluster.api.inject("patch pods", refused(403))

    config = await cluster.start(specs.fixed(8))
    cluster.delete_pod(config.pods[0])

    await until(lambda: config.running == 8, within=1)
    assert cluster.count("patch pods") == 0
