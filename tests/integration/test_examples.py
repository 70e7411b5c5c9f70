"""Each file in manifests/examples does what its first lines say."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import yaml

from bufferop.cluster.node import Taint
from bufferop.sandbox import objects
from tests.support.cluster import ROOT, Config, pool
from tests.support.specs import ZONE
from tests.support.views import Role
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("operator")


async def apply(cluster, name):
    done = await cluster.kubectl(
        "apply", "-o", "json", "-f", ROOT / f"manifests/examples/{name}.yaml"
    )
    return Config(cluster, yaml.safe_load(done.stdout))


async def test_bursts(cluster):
    await cluster.add_nodes(2)
    await cluster.add_namespace("shop")
    await objects.create(cluster.client, objects.deployment("shop", "web", 12, {"cpu": "750m"}))

    pods = await (await apply(cluster, "bursts")).filled(3)

    assert {pod.requests["cpu"] for pod in pods} == {750}


async def test_failover(cluster):
    await cluster.add_nodes(4)
    await cluster.deploy("web", 3, cpu="12")
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=3)
    await (await apply(cluster, "failover")).filled(1)
    lost = cluster.pods(Role.WORKLOAD)[0]

    await cluster.kubectl("delete", "node", lost.node)
    await cluster.delete_pod(lost)

    await eventually(
        lambda: (cluster.running(Role.WORKLOAD), cluster.running(Role.ANCHOR)), equals=(3, 0)
    )


async def test_cost_cap(cluster, operator):
    await cluster.add_nodes(7)
    await cluster.deploy("web", 5, cpu="12")
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=5)
    config = await apply(cluster, "cost-cap")

    await config.filled(4)

    await config.says("Limited", "Limits", "would be 8")
    cost = (await config.status())["statistics"]["cost"]
    assert (cost["perMonth"], cost["currency"]) == (408.8, "USD")
    assert await operator.metric("cost_per_month", currency="USD") == 408.8


async def test_gpu_pool(cluster):
    gpu = pool("gpu", cpu=8, gpus=1, taints=(Taint("nvidia.com/gpu", "NoSchedule"),))
    await cluster.start_autoscaler(pool(), gpu)
    config = await apply(cluster, "gpu-pool")

    (pod,) = await config.filled(1)

    assert (pod.node.startswith("gpu"), pod.requests["nvidia.com/gpu"]) == (True, 1)
    assert (await config.status())["statistics"]["cost"]["perMonth"] == 2029.4


async def test_office_hours(cluster):
    await cluster.add_nodes(1)
    config = await apply(cluster, "office-hours")

    async def has_the_size_for_this_time():
        now = datetime.now(UTC).astimezone(ZoneInfo("Europe/Berlin"))
        at_work = now.weekday() < 5 and (7, 45) <= (now.hour, now.minute) < (18, 0)
        return (await config.group())["ready"] == (10 if at_work else 1)

    await eventually(has_the_size_for_this_time)


async def test_per_zone(cluster, operator):
    zones = await cluster.add_zones("aaabc")

    pods = await (await apply(cluster, "per-zone")).filled(3)

    assert sorted(zones[pod.node] for pod in pods) == ["a", "b", "c"]
    assert await operator.metric("placeholder_pods_ready", type="buffer-pod") == 3
    assert await operator.metric("domain_placeholder_pods_ready", domain="b") == 1


async def test_zone_loss(cluster):
    zones = await cluster.add_zones("abc")
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": "checkout"}}
    await cluster.deploy("checkout", 6, cpu="4", topologySpreadConstraints=[spread])
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=6)
    config = await apply(cluster, "zone-loss")
    await config.filled(3)
    lost, *others = zones

    await cluster.kubectl("delete", "node", lost)
    for pod in [pod for pod in cluster.all_pods if pod.node == lost]:
        await cluster.delete_pod(pod)

    await eventually(
        lambda: sorted(pod.node for pod in cluster.pods(Role.WORKLOAD) if pod.running),
        equals=sorted(others * 3),
    )
    assert [each["domain"] for each in (await config.status())["groups"]] == ["a", "b", "c"]


async def test_whole_cluster(cluster):
    await cluster.add_nodes(1)
    await cluster.add_pod("web", cpu="2")
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=1)
    config = await apply(cluster, "whole-cluster")

    async def has_learned_a_shape():
        return (await config.status()).get("adaptive", {}).get("shapes")

    await eventually(has_learned_a_shape)
    assert config.pods == []

    await cluster.patch(objects.path_of(config.manifest), {"spec": {"observeOnly": False}})
    await eventually(lambda: cluster.running(Role.BUFFER))


async def test_adaptive(cluster):
    await cluster.add_nodes(1)
    await cluster.add_pod("web", cpu="2")
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=1)
    config = await apply(cluster, "adaptive")

    await eventually(lambda: cluster.running(Role.BUFFER))

    assert (await config.status())["adaptive"]["shapes"] == [{"requests": {"cpu": "2"}}]
