"""Room for one event buys the nodes that the pods alone would have, and no more."""

from datetime import UTC, datetime, timedelta

import pytest

from bufferop.sandbox import objects
from bufferop.simulation.autoscaler import Rules
from tests.support.cluster import pool
from tests.support.commands import Commands
from tests.support.karpenter import node_pool
from tests.support.views import Role
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("operator")

# Five of these fill a node, so with no buffer 15 need three.
CPU, PODS, NODES = "3", 15, 3


@pytest.fixture(params=["Cluster Autoscaler", "Karpenter"])
async def autoscaler(request, start_cluster_autoscaler, start_karpenter):
    if request.param == "Karpenter":
        return await start_karpenter(node_pool(cores=16))
    return await start_cluster_autoscaler(pool(cpu=16), rules=Rules(scan_interval=2))


async def starts_on(cluster, warm, pods=PODS):
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=pods, timeout=180)
    assert {pod.node for pod in cluster.pods(Role.WORKLOAD)} <= warm
    # Both autoscalers would have answered a refill by now.
    answered = datetime.now(UTC) + timedelta(seconds=20)
    await eventually(lambda: datetime.now(UTC) > answered)
    assert len(cluster.pods(Role.BUFFER)) == cluster.running(Role.BUFFER) == PODS - pods


async def test_with_no_buffer(cluster, autoscaler):
    await cluster.deploy("web", PODS, cpu=CPU)

    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=PODS)
    assert len(autoscaler.machines.booted) == NODES


@pytest.mark.parametrize(("launched", "also_lost"), [(PODS, 0), (8, 3)])
async def test_a_reserved_launch(cluster, autoscaler, launched, also_lost):
    """The scheduler may evict more than a burst needs. Those are replaced in the room they left."""
    web = await cluster.deploy("web", 0, cpu=CPU)
    commands = Commands(cluster, cluster.plane.kubeconfig)

    await commands.run("reserve", "deployment/web", f"--replicas={PODS}", "--wait")
    warm = {node.name for node in cluster.nodes}
    lost = [pod.name for pod in cluster.pods(Role.BUFFER)[:also_lost]]
    await cluster.scale(web, launched)
    for name in lost:
        await cluster.kubectl("delete", "pod", name, "--ignore-not-found", "--wait=false")

    await starts_on(cluster, warm, launched)
    assert len(autoscaler.machines.booted) == NODES


async def test_a_cron_job(cluster, autoscaler):
    run = datetime.now(UTC) + timedelta(seconds=90)
    template = objects.deployment(cluster.namespace, "job", 0, {"cpu": CPU})["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    spec = {"schedule": f"{run.minute} {run.hour} * * *", "timeZone": "Etc/UTC"}
    spec["jobTemplate"] = {"spec": {"parallelism": PODS, "template": template}}
    job = await cluster.create("batch/v1", "CronJob", "nightly", spec=spec)
    cluster.cleanup.push_async_callback(cluster.kubectl, "delete", "cronjob,job", "--all")
    workload = {"kind": "CronJob", "name": job["metadata"]["name"]}

    config = await cluster.add_config({"bufferPods": {"number": 0, "workload": workload}})

    await starts_on(cluster, {pod.node for pod in await config.filled(PODS)})
    assert len(autoscaler.machines.booted) == NODES
