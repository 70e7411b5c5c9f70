"""The capacityBuffer backend under the real Cluster Autoscaler."""

import pytest

from tests.support import virtual_pods
from tests.support.cluster_autoscaler import CAPACITY_BUFFER_CRD, CAPACITY_BUFFER_FLAGS, install_crd
from tests.support.virtual_pods import POOL, virtual


@pytest.fixture(autouse=True)
async def operator_with_the_crd(cluster):
    await install_crd(cluster.plane, CAPACITY_BUFFER_CRD)
    await cluster.start_operator()


@pytest.fixture
async def autoscaler(start_cluster_autoscaler):
    return await start_cluster_autoscaler(POOL, flags=CAPACITY_BUFFER_FLAGS)


async def test_virtual_pods_hold_room_for_a_burst(cluster, autoscaler):
    await virtual_pods.holds_room_for_a_burst(cluster, autoscaler)


async def test_backends_switch_without_a_gap(cluster, autoscaler):
    await virtual_pods.switches_without_a_gap(cluster, autoscaler)


async def test_what_admission_adds_is_counted_once(cluster, autoscaler):
    await virtual_pods.holds_room_for_pods_as_admitted(cluster, autoscaler)


async def test_a_quota_that_cuts_it_is_named(cluster, autoscaler):
    await cluster.add_quota("small", {"requests.cpu": "3"})

    config = await cluster.add_config(virtual(5))

    await config.says("Ready", "CreateRefused", "small")


async def test_a_missing_flag_is_named(cluster, start_cluster_autoscaler):
    await start_cluster_autoscaler(POOL, flags={"capacity-buffer-controller-enabled": "true"})

    config = await cluster.add_config(virtual(5))

    message = await config.says("Ready", "BackendUnavailable", "pod-injection-enabled", timeout=120)
    assert "controller-enabled" not in message
