"""Hold and spare anchors under the real Karpenter."""

import pytest

from tests.support import specs
from tests.support.karpenter import in_pool, node_pool
from tests.support.views import Role
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("operator")

WHEN_EMPTY = {"consolidationPolicy": "WhenEmpty"}
# Karpenter takes about half a minute for each step, and one step at a time.
STEPS = 300


async def runs(cluster, pods):
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=pods, timeout=STEPS)


async def has_had_its_chance(cluster, karpenter):
    """When it has shrunk a node of the pool `witness`, it has looked at the others too.

    It replaces one node only when it can neither remove an empty one nor merge several.
    """
    large = await cluster.deploy("witness", 2, cpu="1500m", **in_pool("witness"))
    await eventually(lambda: karpenter.sizes("witness"), equals=[4])
    await cluster.scale(large, 1)
    await eventually(lambda: karpenter.sizes("witness"), equals=[2], timeout=STEPS)


async def hold(cluster, karpenter, pool, nodes):
    """Nodes of 16 cores that have nothing but hold anchors."""
    web = await cluster.deploy(pool, nodes, cpu="15", **in_pool(pool))
    await eventually(lambda: karpenter.sizes(pool), equals=[16] * nodes)
    config = await cluster.add_config(specs.anchors(hold=True, pod=in_pool(pool)), pool)
    await config.filled(nodes)
    await cluster.scale(web, 0)
    return config


async def test_held_nodes_stay_under_both_policies_and_drift_replaces_them_with_their_like(
    cluster, start_karpenter
):
    pools = [node_pool("underutilized"), node_pool("empty", disruption=WHEN_EMPTY)]
    karpenter = await start_karpenter(*pools, node_pool("witness"))
    configs = [await hold(cluster, karpenter, name, 2) for name in ("underutilized", "empty")]
    held = karpenter.cores()

    await has_had_its_chance(cluster, karpenter)
    assert karpenter.cores("underutilized") | karpenter.cores("empty") == held

    for name in ("underutilized", "empty"):
        await karpenter.drift(name)
    await eventually(lambda: held.keys().isdisjoint(karpenter.cores()), timeout=STEPS)
    for config in configs:
        await config.filled(2)
    assert karpenter.sizes("underutilized") == karpenter.sizes("empty") == [16, 16]


async def test_a_held_node_that_expires_is_replaced_by_one_like_it(cluster, start_karpenter):
    karpenter = await start_karpenter(node_pool(expireAfter="60s"))
    config = await hold(cluster, karpenter, "general", 1)
    held = karpenter.cores().keys()

    await eventually(lambda: held.isdisjoint(karpenter.cores()), timeout=STEPS)

    await eventually(lambda: [pod.node in karpenter.cores() for pod in config.pods], equals=[True])
    await config.filled(1)
    assert karpenter.launched() == [16, 16]


async def test_a_spare_with_no_option_is_of_full_size_and_takes_a_burst(cluster, start_karpenter):
    karpenter = await start_karpenter(node_pool())
    web = await cluster.deploy("web", 5, cpu="3")
    await runs(cluster, 5)
    config = await cluster.add_config(specs.anchors(count=specs.absolute(1)))
    await config.filled(1)
    assert karpenter.launched() == [16, 16]
    await config.has("Effective", "GivesRoom")
    warm = karpenter.cores().keys()

    await cluster.scale(web, 10)

    await runs(cluster, 10)
    assert {pod.node for pod in cluster.pods(Role.WORKLOAD)} == warm


async def test_slow_growth_beside_a_spare_evicts_no_pod_and_nodes_shrink_with_the_load(
    cluster, start_karpenter
):
    karpenter = await start_karpenter(node_pool(), node_pool("witness"))
    web = await cluster.deploy("web", 5, cpu="3", **in_pool("general"))
    await runs(cluster, 5)
    # The pod on this small node would fit the spare that is taken.
    await cluster.scale(web, 6)
    await runs(cluster, 6)
    config = await cluster.add_config(
        specs.anchors(count=specs.absolute(1), pod=in_pool("general"))
    )
    await config.filled(1)

    for pods in (7, 8):
        await cluster.scale(web, pods)
        await runs(cluster, pods)
        await config.filled(2)
    await has_had_its_chance(cluster, karpenter)

    assert [pod for pod in cluster.deleted if pod.labels.get("app") == "web"] == []
    assert karpenter.launched("general") == [16, 4, 16, 16]
    await cluster.scale(web, 1)
    await eventually(lambda: karpenter.sizes("general"), equals=[4, 16], timeout=STEPS)
