"""The stand-in kubelet does what `tests/e2e/test_kubelet.py` sees the real one do."""

import pytest

from bufferop.sandbox import objects
from tests.support.cluster import pool
from tests.support.waiting import eventually

PRESSURE = {"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}


async def outcome(cluster, name, cpu, **spec):
    path = objects.path_of(await cluster.add_pod(name, cpu, **spec))

    async def ended():
        status = (await cluster.get(path))["status"]
        return status["phase"] != "Pending" and status.get("reason", status["phase"])

    return await eventually(ended)


@pytest.mark.parametrize(("taints", "refusal"), [([], "OutOfcpu"), ([PRESSURE], "Evicted")])
async def test_it_lists_its_images_and_refuses_a_pod_that_has_no_room(cluster, taints, refusal):
    (node,) = await cluster.add_nodes(1, pool(cpu=2))
    path = f"/api/v1/nodes/{node}"
    assert await outcome(cluster, "first", "1") == "Running"

    async def images():
        return (await cluster.get(path))["status"]["images"]

    await eventually(images, equals=[{"names": ["docker.io/library/app:latest"]}])
    await cluster.patch(path, {"spec": {"taints": taints}})
    await eventually(lambda: len(cluster.box.cache.node(node).pressure), equals=len(taints))
    assert await outcome(cluster, "second", "2", nodeName=node) == refusal


async def test_it_tells_when_a_pod_started_which_the_scheduler_ranks_victims_by(cluster):
    await cluster.add_nodes(1)
    assert await outcome(cluster, "first", "1") == "Running"

    pod = await cluster.get(f"/api/v1/namespaces/{cluster.namespace}/pods/first")
    assert pod["status"]["startTime"] >= pod["metadata"]["creationTimestamp"]
