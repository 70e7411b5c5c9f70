"""Nodes that are Ready long before they lose their start-up taints, under either autoscaler."""

import pytest

from tests.support import specs
from tests.support.cluster import pool
from tests.support.commands import Commands
from tests.support.karpenter import node_pool
from tests.support.views import Role
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("operator")

STARTUP_TIME = 40


@pytest.fixture(params=["Cluster Autoscaler", "Karpenter"])
async def autoscaler(request, start_cluster_autoscaler, start_karpenter):
    if request.param == "Karpenter":
        return await start_karpenter(node_pool(cores=16))
    return await start_cluster_autoscaler(pool(cpu=16))


async def test_start_up_taints_are_not_recommended_and_count_as_the_nodes_time(cluster, autoscaler):
    web = await cluster.deploy("web", 1, cpu="15")
    await eventually(lambda: cluster.running(Role.WORKLOAD))
    spec = specs.computed("adaptive", {"instantStartPercent": 95}, {"cpu": "15"}, cap=1)
    config = await cluster.add_config(spec | {"control": {"reconcileInterval": 10}})
    await config.status()
    autoscaler.startup_time = STARTUP_TIME

    await cluster.scale(web, 3)
    await eventually(lambda: sum(node.usable for node in cluster.nodes) >= 3)
    commands = Commands(cluster, await cluster.plane.operator_kubeconfig())
    (recommended,) = (await commands.json("recommend", "--per-pool"))["items"]
    assert cluster.running(Role.WORKLOAD) == 1
    assert "tolerations" not in recommended["spec"]["placeholderPod"]

    async def node_time():
        return (await config.status())["adaptive"]["nodeReadySeconds"]

    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=3, timeout=120)
    assert await eventually(node_time, timeout=120) >= STARTUP_TIME
