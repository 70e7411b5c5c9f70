"""One adaptive config for several pools, on the real control plane."""

from bufferop.api.names import BUFFER_CLASS
from bufferop.cluster.node import Taint
from tests.support import specs
from tests.support.cluster import pool
from tests.support.waiting import eventually

GPU = "nvidia.com/gpu"
SPEC = {
    "bufferPods": {"strategy": "adaptive", "adaptive": {"instantStartPercent": 99.9}},
    "control": specs.NO_COOLDOWN | {"reconcileInterval": 10},
}
GPUS = pool("gpus", 64, gpus=32, taints=(Taint("dedicated", "NoSchedule", "training"),))
TRAINING = {
    "containers": [{"name": "a", "image": "a", "resources": {"limits": {GPU: 1, "cpu": 2}}}],
    "nodeSelector": {"node-pool": "gpus"},
    "tolerations": [{"operator": "Exists"}],
}


async def held_in(config):
    return {pod.node.rpartition("-")[0] for pod in config.pods if pod.running}


async def test_it_holds_room_in_each_pool_with_the_placement_of_its_pods(cluster, operator):
    await cluster.add_nodes(1, GPUS)
    await cluster.add_nodes(1, pool("sandboxed", 64, taints=(Taint("vm", "NoSchedule"),)))
    await cluster.add_nodes(1, pool("unused"))
    await cluster.create(
        "node.k8s.io/v1",
        "RuntimeClass",
        "vm",
        cluster_wide=True,
        handler="vm",
        overhead={"podFixed": {"cpu": "250m"}},
        scheduling={
            "nodeSelector": {"node-pool": "sandboxed"},
            "tolerations": [{"key": "vm", "operator": "Exists"}],
        },
    )
    config = await cluster.add_config(SPEC)
    await config.has("Valid", "Accepted")

    await cluster.deploy("training", 4, **TRAINING)
    await eventually(lambda: held_in(config), equals={"gpus"})
    first = {pod.uid for pod in config.pods}
    await cluster.deploy("untrusted", 4, runtimeClassName="vm")
    await eventually(lambda: held_in(config), equals={"gpus", "sandboxed"})
    await config.has("Ready", "Filled")

    assert first <= {pod.uid for pod in config.pods}
    by_class = {e["spec"].get("runtimeClassName"): e["spec"] for e in await config.manifests()}
    assert [each for each in by_class[None]["tolerations"] if "tolerationSeconds" not in each] == [
        {"key": "dedicated", "operator": "Equal", "value": "training", "effect": "NoSchedule"}
    ]
    assert by_class["vm"]["containers"][0]["resources"]["requests"] == {"cpu": "1"}
    assert by_class["vm"]["overhead"] == {"cpu": "250m"}

    async def pools_in_status():
        shapes = (await config.status())["adaptive"]["shapes"]
        return [each["nodeSelector"]["node-pool"] for each in shapes]

    await eventually(pools_in_status, equals=["gpus", "sandboxed"])


async def test_a_pod_cannot_make_it_hold_what_its_namespace_may_not_have(cluster, operator):
    await cluster.add_nodes(1, GPUS)
    await cluster.add_nodes(1, pool(cpu=64))
    ours = {"scopeName": "PriorityClass", "operator": "In", "values": [BUFFER_CLASS]}
    scope = {"matchExpressions": [ours]}
    await cluster.add_quota("no-gpus", {f"requests.{GPU}": 0}, scopeSelector=scope)
    config = await cluster.add_config(SPEC)
    await config.has("Valid", "Accepted")

    await cluster.deploy("training", 4, **TRAINING)
    await config.says("Ready", "CreateRefused", "no-gpus")
    await cluster.deploy("web", 4)

    await eventually(lambda: held_in(config), equals={"general"})
    await config.has("Valid", "Accepted")
