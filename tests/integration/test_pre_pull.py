"""Pull pods before the real API server and scheduler. The kubelet is the stand-in."""

import pytest

from bufferop.cluster.node import Taint
from tests.support import specs
from tests.support.cluster import pool
from tests.support.commands import Commands, as_file, manifest
from tests.support.fixtures import on_both_versions
from tests.support.views import Role
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("operator")


@on_both_versions
async def test_a_spare_node_and_a_buffer_pods_node_are_warmed_under_the_restricted_standard(
    cluster,
):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    await cluster.patch(
        f"/api/v1/namespaces/{cluster.namespace}", {"metadata": {"labels": restricted}}
    )
    await cluster.add_nodes(3, pool(taints=(Taint("team", "NoSchedule", "a"),)))
    images = cluster.kubelet.images
    spec = specs.fixed(1, tolerations=[{"key": "team", "operator": "Exists"}])
    spec["placeholderPod"]["prePull"] = {"images": ["big:1", "small:1"]}
    config = await cluster.add_config(spec | {"nodeBuffer": {"count": specs.absolute(1)}})

    await config.says("ImagesPulled", "Pulled", "2 of 2 nodes")

    pods = await config.filled(2)
    warm = {node for node, has in images.on_node.items() if has >= {"big:1", "small:1"}}
    assert warm == {pod.node for pod in pods}
    assert images.started.isdisjoint({"big:1", "small:1"})
    assert len(cluster.created) == 2


@on_both_versions
async def test_pull_pods_meet_a_limit_ranges_minimum_and_a_quota_on_limits(cluster):
    await cluster.add_nodes(1)
    least = {"type": "Container", "min": {"cpu": "10m"}}
    await cluster.create("v1", "LimitRange", "least", spec={"limits": [least]})
    await cluster.add_quota("limits", {"limits.cpu": "8", "limits.memory": "8Gi"})
    spec = specs.fixed(1, prePull={"images": ["big:1", "small:1"]})
    spec["placeholderPod"]["resources"] = {"limits": {"cpu": "1", "memory": "1Gi"}}

    config = await cluster.add_config(spec)

    await config.says("ImagesPulled", "Pulled", "1 of 1 nodes")


async def test_a_rollout_is_followed_and_the_commands_show_it(cluster):
    commands = Commands(cluster, await cluster.plane.operator_kubeconfig())
    await cluster.add_nodes(1)
    await cluster.deploy("web", 0)
    await cluster.kubectl("set", "image", "deployment/web", "app=web:1")
    spec = {
        "bufferPods": {"number": 2, "workload": {"name": "web"}},
        "placeholderPod": {"prePull": {"fromWorkload": True}},
    }
    planned = await commands.run("plan", "-f", "-", stdin=as_file(manifest(spec)))
    assert "0 of 1 node warm with web:1" in planned.stdout

    config = await cluster.add_config(spec)
    await config.has("ImagesPulled", "Pulled")
    counts = {"images": ["web:1"], "nodes": 1, "warmNodes": 1, "failedNodes": 0}
    assert (await commands.status())["prePull"] == counts

    cluster.kubelet.images.missing.add("web:2")
    await cluster.kubectl("set", "image", "deployment/web", "app=web:2")
    await config.says("ImagesPulled", "PullFailed", "web:2: not found")
    shown = (await commands.run("status")).stdout
    assert "0 of 1 node warm with web:2" in shown
    assert "web:2: not found" in shown
    await eventually(lambda: cluster.pods(Role.PULL), equals=[])
    assert len(cluster.created) == 2
