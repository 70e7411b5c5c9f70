"""What must hold of the capacityBuffer backend, under the stand-in autoscaler and the real one."""

from bufferop.sandbox import objects
from tests.support import specs
from tests.support.cluster import pool
from tests.support.commands import Commands
from tests.support.views import Role
from tests.support.waiting import eventually
from tests.support.webhook import Webhook, set_field

GROUP = "autoscaling.x-k8s.io"
POOL = pool(cpu=10, max_size=4)


def virtual(number, backend="capacityBuffer"):
    spec = specs.fixed(number, {"cpu": "1"}, control=specs.NO_COOLDOWN)
    return specs.with_pods(spec, backend=backend)


async def install_stand_in_crd(cluster, version="v1beta1", scope="Namespaced"):
    """It has upstream's names, and takes any fields."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": GROUP,
        "scope": scope,
        "names": {"kind": "CapacityBuffer", "plural": "capacitybuffers"},
        "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
    }
    kind = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    await cluster.create(*kind, f"capacitybuffers.{GROUP}", cluster_wide=True, spec=spec)
    await eventually(lambda: cluster.get(f"/apis/{GROUP}/{version}/capacitybuffers"))


async def owned(cluster, kind, version=f"{GROUP}/v1beta1"):
    path = objects.collection_path(version, kind, cluster.namespace)
    return [
        each
        for each in (await cluster.get(path))["items"]
        if each["metadata"]["ownerReferences"][0]["kind"] == "BufferConfig"
    ]


async def holds_room_for_a_burst(cluster, autoscaler):
    web = await cluster.deploy("web", 0)
    # Cluster Autoscaler expects a kube-proxy on a pool's first nodes, and so room for 9 on each.
    config = await cluster.add_config(virtual(18))
    await config.has("Ready", "Filled")
    (buffer,) = await owned(cluster, "CapacityBuffer")
    assert (len(cluster.nodes), cluster.created) == (2, [])
    assert buffer["spec"]["replicas"] == 18
    assert (await config.group())["capacityBuffer"] == buffer["metadata"]["name"]

    autoscaler.boot_time = 8
    await cluster.scale(web, 18)
    await eventually(lambda: cluster.running(Role.WORKLOAD), equals=18)
    await config.says("Ready", "WaitingForNodes", "of 18 buffer pods have room")
    assert sum(node.usable for node in cluster.nodes) == 2
    await config.has("Ready", "Filled")
    assert len(cluster.nodes) == 4

    commands = Commands(cluster, await cluster.plane.operator_kubeconfig())
    assert (await commands.plan(virtual(30)))["extraNodes"] == 1
    await config.edit({"bufferPods": {"number": 30}})
    await config.says("Ready", "AutoscalerDeclined", "max node group size reached")
    await config.edit({"suspend": True})
    await eventually(lambda: len(cluster.nodes), equals=2, timeout=120)
    assert await owned(cluster, "CapacityBuffer") == await owned(cluster, "PodTemplate", "v1") == []


async def holds_room_for_pods_as_admitted(cluster, autoscaler):
    """Each takes 2 cores, so 8 need two nodes. Without the additions one would do."""
    runtime = {"handler": "kata", "overhead": {"podFixed": {"cpu": "500m"}}}
    await cluster.create("node.k8s.io/v1", "RuntimeClass", "kata", cluster_wide=True, **runtime)
    sidecar = {"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": "500m"}}}
    webhook = await Webhook(cluster).install()
    webhook.on_create = lambda _: [set_field("/spec/containers/-", sidecar)]
    spec = virtual(8)
    spec["placeholderPod"]["runtimeClassName"] = "kata"

    config = await cluster.add_config(spec)

    await config.has("Ready", "Filled")
    assert (len(cluster.nodes), autoscaler.added) == (2, 2)


async def switches_without_a_gap(cluster, autoscaler):
    config = await cluster.add_config(virtual(15, "pods"))
    await config.filled(15)
    nodes = {node.name for node in cluster.nodes}

    await config.edit({"bufferPods": {"backend": "capacityBuffer"}})
    await eventually(lambda: config.pods, equals=[])
    await config.has("Ready", "Filled")
    await config.edit({"placeholderPod": {"resources": {"requests": {"cpu": "1100m"}}}})
    await config.has("Ready", "Filled")
    (template,) = await owned(cluster, "PodTemplate", "v1")
    assert "1100m" in str(template["template"])

    await config.edit({"bufferPods": {"backend": "pods"}})
    await config.filled(15)
    await eventually(lambda: owned(cluster, "CapacityBuffer"), equals=[])
    await eventually(lambda: owned(cluster, "PodTemplate", "v1"), equals=[])
    assert ({node.name for node in cluster.nodes}, autoscaler.added) == (nodes, 2)
