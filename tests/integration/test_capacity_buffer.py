"""The capacityBuffer backend, with a stand-in for the CRD and for the autoscaler."""

import pytest

from bufferop.sandbox import objects
from tests.support import virtual_pods
from tests.support.virtual_pods import GROUP, POOL, install_stand_in_crd, owned, virtual
from tests.support.waiting import eventually


@pytest.fixture
async def autoscaler(cluster):
    await install_stand_in_crd(cluster)
    await cluster.start_operator()
    return await cluster.start_autoscaler(POOL)


async def test_virtual_pods_hold_room_for_a_burst(cluster, autoscaler):
    await virtual_pods.holds_room_for_a_burst(cluster, autoscaler)


async def test_backends_switch_without_a_gap(cluster, autoscaler):
    await virtual_pods.switches_without_a_gap(cluster, autoscaler)


async def test_virtual_pods_take_what_admission_adds(cluster, autoscaler):
    await virtual_pods.holds_room_for_pods_as_admitted(cluster, autoscaler)


async def test_a_cluster_scoped_crd_is_named_and_the_pods_stay(cluster):
    await install_stand_in_crd(cluster, "v1alpha1", scope="Cluster")
    await cluster.start_operator()
    await cluster.add_nodes(1)
    config = await cluster.add_config(virtual(2, "pods"))
    pods = await config.filled(2)

    await config.edit({"bufferPods": {"backend": "capacityBuffer"}})

    await config.says("Ready", "BackendUnavailable", "cluster-scoped")
    assert config.pods == pods


async def test_karpenters_refusal_is_found_on_its_virtual_pods(cluster):
    await install_stand_in_crd(cluster)
    await cluster.start_operator()
    await cluster.add_nodes(1)
    config = await cluster.add_config(virtual(2))
    (buffer,) = await eventually(lambda: owned(cluster, "CapacityBuffer"))
    pod = {"kind": "Pod", "namespace": cluster.namespace, "uid": buffer["metadata"]["uid"] + "-2"}
    event = {"involvedObject": pod, "source": {"component": "karpenter"}}
    words = "Failed to schedule pod, all available instance types exceed limits (NodePool=small)"
    await cluster.create("v1", "Event", "no", reason="FailedScheduling", message=words, **event)
    lacking = {"type": "Provisioning", "status": "False", "reason": "RequiresNewCapacity"}
    lacking["message"] = "0/2 virtual pods required new capacity, 1 failed"
    conditions = [{"type": "ReadyForProvisioning", "status": "True"}, lacking]

    status = buffer["spec"] | {"conditions": conditions}
    await cluster.patch(f"{objects.path_of(buffer)}/status", {"status": status})

    message = await config.says("Ready", "AutoscalerDeclined", "NodePool=small")
    assert "1 of 2 buffer pods have room" in message


async def test_the_buffer_stays_for_as_long_as_a_quota_refuses_its_pods(cluster, autoscaler):
    config = await cluster.add_config(virtual(2))
    await config.has("Ready", "Filled")
    quota = await cluster.add_quota("none", {"pods": "0"})

    await config.edit({"bufferPods": {"backend": "pods"}})

    await config.says("Ready", "CreateRefused", "exceeded quota")
    assert [each["spec"]["replicas"] for each in await owned(cluster, "CapacityBuffer")] == [2]
    await cluster.delete(quota)
    await config.filled(2)
    await eventually(lambda: owned(cluster, "CapacityBuffer"), equals=[])


async def test_a_missing_crd_is_named_and_an_older_version_may_come_later(cluster, operator):
    await cluster.add_nodes(1)
    config = await cluster.add_config(virtual(2, "pods"))
    pods = await config.filled(2)

    await config.edit({"bufferPods": {"backend": "capacityBuffer"}})
    await config.says("Ready", "BackendUnavailable", f"capacitybuffers.{GROUP} is not installed")
    await install_stand_in_crd(cluster, "v1alpha1")

    (buffer,) = await eventually(lambda: owned(cluster, "CapacityBuffer", f"{GROUP}/v1alpha1"))
    assert buffer["spec"].keys() == {"podTemplateRef", "replicas"}
    assert config.pods == pods
