"""Nodes that are no room, and real pods that cannot take it."""

from asyncio import sleep

import pytest

from tests.support import specs
from tests.support.virtual_cluster import on_virtual_cluster, until

QUIET = specs.NO_COOLDOWN | {"reconcileInterval": 3600}
THREE_PODS = specs.fixed(3, control=QUIET)
PRESSURES = ["disk-pressure", "memory-pressure", "pid-pressure", "network-unavailable"]


def press(cluster, kind="disk-pressure"):
    """Taint the first node, or with None relieve it."""
    taints = [{"key": f"node.kubernetes.io/{kind}", "effect": "NoSchedule"}] if kind else []
    node = cluster.api.objects("nodes")[0]
    cluster.api.update("nodes", node["metadata"]["uid"], {"spec": {"taints": taints}})


@pytest.mark.parametrize("kind", PRESSURES)
@on_virtual_cluster
async def test_placeholders_leave_a_node_under_pressure_once(cluster, kind):
    config = await cluster.start(specs.fixed(3, control=specs.NO_COOLDOWN))
    press(cluster, kind)

    await sleep(600)
    statistics = config.status["statistics"]
    assert (config.group["ready"], statistics["roomForPods"]) == (0, 0)
    assert (statistics["nodes"]["total"], statistics["cpu"]["available"]) == (1, "0")
    assert (cluster.count("delete pods"), cluster.count("create pods")) == (3, 3)
    assert len(config.pods) == 3

    cluster.add_node()
    await until(lambda: config.reason("Ready") == "Filled", within=10)
    assert {pod.node for pod in config.pods} == {"node-1"}


@pytest.mark.parametrize(
    "spec",
    [
        specs.fixed(1, control=QUIET, tolerations=[{"operator": "Exists"}]),
        specs.anchors(hold=True, control=QUIET),
    ],
)
@on_virtual_cluster
async def test_a_placeholder_that_would_return_stays_but_is_not_ready(cluster, spec):
    config = await cluster.start(spec)
    press(cluster)

    await sleep(600)
    assert config.reason("Ready") == "NodeUnderPressure"
    assert "node-0, tainted with node.kubernetes.io/disk" in config.condition("Ready")["message"]

    press(cluster, None)
    await until(lambda: config.reason("Ready") == "Filled", within=10)
    assert (cluster.count("delete pods"), cluster.count("create pods")) == (0, 0)


@on_virtual_cluster
async def test_demand_on_a_node_under_pressure_still_counts(cluster):
    cluster.add_pod("web", cpu="8")
    config = await cluster.start(specs.auto(watermark=50))
    press(cluster)

    await sleep(60)
    assert config.group["wanted"] == 8


def labelled(key, value):
    return {"metadata": {"labels": {key: value}}}


def tainted(key):
    return {"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}


@pytest.mark.parametrize(
    "mark",
    [
        labelled("node.kubernetes.io/instance-type", "eklet"),
        labelled("type", "virtual-kubelet"),
        labelled("eks.amazonaws.com/compute-type", "fargate"),
        tainted("eks.tke.cloud.tencent.com/eklet"),
        tainted("virtual-kubelet.io/provider"),
    ],
)
@on_virtual_cluster
async def test_placeholders_on_a_serverless_node_are_no_room_and_are_not_churned(cluster, mark):
    """This scheduler ignores their affinity, as TKE's may."""
    cluster.api.update("nodes", cluster.add_node(cpu=10_000)["metadata"]["uid"], mark)
    config = cluster.add_config(THREE_PODS)
    await cluster.start_controller()

    await sleep(600)
    effective, statistics = config.condition("Effective"), config.status["statistics"]
    assert (effective["status"], effective["reason"]) == ("False", "OnServerlessNodes")
    assert (statistics["roomForPods"], statistics["cpu"]["total"]) == (0, "0")
    assert (config.group["ready"], cluster.count("create pods")) == (0, 3)


@on_virtual_cluster
async def test_a_serverless_node_gets_no_hold_anchor(cluster):
    cluster.add_node()
    serverless = cluster.add_node()["metadata"]["uid"]
    cluster.api.update("nodes", serverless, labelled("type", "virtual-kubelet"))
    config = cluster.add_config(specs.anchors(hold=True))
    await cluster.start_controller()

    await sleep(60)
    assert (len(config.pods), config.reason("Effective")) == (1, "GivesRoom")


@pytest.mark.parametrize(
    ("priority", "pod", "is_named"),
    [
        (-100, {}, True),
        (-10, {}, True),
        (-9, {}, False),
        (-100, {"cpu": "63"}, True),
        (-100, {"cpu": "63", "nodeSelector": {"pool": "other"}}, False),
    ],
)
@on_virtual_cluster
async def test_real_pods_that_cannot_preempt_placeholders_are_named(
    cluster, priority, pod, is_named
):
    cluster.api.create("priorityclasses", {"metadata": {"name": "batch"}, "value": priority})
    config = await cluster.start(THREE_PODS)

    job = cluster.add_pod("job", priorityClassName="batch", **pod)
    await sleep(10)
    effective = config.condition("Effective")
    assert (effective["status"], effective["reason"] == "RealPodsOutranked") == ("True", is_named)
    assert (f"priority {priority} (PriorityClass batch" in effective["message"]) == is_named

    cluster.delete_pod(job)
    await until(lambda: config.reason("Effective") == "GivesRoom", within=10)


@on_virtual_cluster
async def test_low_priority_pods_outside_the_scope_are_not_named(cluster):
    cluster.api.create("priorityclasses", {"metadata": {"name": "batch"}, "value": -100})
    elsewhere = cluster.add_node(cpu=0)["metadata"]
    cluster.api.update("nodes", elsewhere["uid"], tainted("batch"))
    cluster.add_pod("job", priorityClassName="batch", nodeName=elsewhere["name"])

    config = await cluster.start(THREE_PODS)
    assert config.reason("Effective") == "GivesRoom"
