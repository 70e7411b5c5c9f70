"""What an adaptive buffer does about a pool that has been deleted."""

import pytest
from msgspec.structs import replace

from bufferop.cluster import decode
from bufferop.cluster.pod import Role
from tests.support import records
from tests.support.learning import HOUR
from tests.support.pools import (
    ARCH,
    ARM,
    GENERAL,
    GPU,
    GPUS,
    ON_ARM,
    ON_GENERAL,
    TOLERATES_GPU,
    Pools,
    shapeless,
    three_pools,
    wanted,
)


def delete_pool(pools, node, hours=3):
    pools.remove(*(pod for pod in pools.having(Role.WORKLOAD) if pod.node == node.name))
    pools.remove_node(node.name)
    pools.converge()
    for _ in range(hours + 1):
        pools.converge()
        pools.seconds += HOUR
    pools.converge()
    return pools


def without_its_arm_pool(hours):
    return delete_pool(three_pools(shapeless(adaptive={"instantStartPercent": 99})), ARM, hours)


def pending(pools):
    return sum(not pod.node for pod in pools.having(Role.BUFFER))


def test_placeholders_stop_asking_for_a_pool_that_is_gone_even_after_a_restart():
    assert pending(without_its_arm_pool(1))
    pools = without_its_arm_pool(3)
    pools.restart()
    pools.converge()

    assert (pending(pools), pools.status.condition("Ready").reason) == (0, "Filled")
    assert "no node came" in pools.status.groups[2].explanation
    assert pools.held_on == {"general", "gpu"}


def test_a_pool_that_comes_back_has_its_room_again_before_any_pod_starts():
    pools = without_its_arm_pool(3)
    pools.add_node(ARM)
    pools.converge()
    assert "arm" in pools.held_on


@pytest.mark.parametrize(
    ("placement", "is_green"),
    [
        (ON_ARM, False),
        ({"nodeSelector": {"pool": "arm"}}, False),
        (ON_GENERAL, True),
        ({"nodeSelector": {ARCH: "typo"}}, True),
    ],
)
def test_status_is_not_green_while_a_real_pod_waits_for_an_empty_pool(placement, is_green):
    pools = without_its_arm_pool(3)
    pod = decode.full_pod(records.from_wire(records.pod_manifest(**placement)))
    pools.put(replace(pod, unschedulable=True))
    assert (pools.plan().status.condition("Ready").status == "True") == is_green


def test_a_pool_that_pods_choose_only_by_its_devices_is_given_up_too():
    pools = Pools(shapeless(adaptive={"instantStartPercent": 99}))
    pools.start(GENERAL, 8, **ON_GENERAL)
    pools.start(GPUS, 8, tolerations=TOLERATES_GPU, requests={GPU: "1"})
    assert pending(delete_pool(pools, GPUS)) == 0


@pytest.mark.parametrize("pod", [None, {"resources": {"requests": {"cpu": "1"}}}])
def test_the_other_pools_are_served_when_the_first_shapes_is_gone(pod):
    spec = shapeless(number=3, adaptive={"instantStartPercent": 99})
    pools = Pools(spec)
    pools.start(ARM, 12, **ON_ARM)
    pools.start(GENERAL, 2, **ON_GENERAL)
    delete_pool(pools, ARM).edit(spec | ({"placeholderPod": pod} if pod else {}))
    pools.converge()

    assert (pending(pools), pools.held_on) == (0, {"general"})
    assert not pools.learners[0].history.demands[0].is_dormant


def test_a_pool_that_was_never_asked_for_a_node_is_not_given_up():
    pools = three_pools(shapeless(adaptive={"instantStartPercent": 99}))
    pools.remove(*(pod for pod in pools.pods.values() if pod.node == ARM.name))
    pools.remove_node(ARM.name)
    for _ in range(6):
        pools.plan()
        pools.seconds += HOUR
    assert wanted(pools)[2] > 0
