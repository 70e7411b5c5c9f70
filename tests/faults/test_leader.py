"""Leaders that die, freeze, lose their network or are told to go."""

import asyncio
import signal

import pytest

from tests.support.cluster import LEASE_PATH
from tests.support.operator import QUICK_LEASE
from tests.support.proxy import never_answer
from tests.support.rig import WATCHES
from tests.support.waiting import eventually


def pod_writes(cluster, operator):
    """Creates and deletes."""
    writes = cluster.writes(operator)
    return [each for each in writes if each.resource == "pods" and each.verb != "patch"]


async def test_a_leader_killed_in_the_middle_of_a_batch(rig, cluster):
    await rig.start(*QUICK_LEASE)
    standby = await cluster.start_operator(*QUICK_LEASE, lead=False)

    async def create_and_never_answer(request):
        await rig.proxy.forward(request)
        await never_answer(request)

    # Batches of 1, 2 and 4 go through. Of the next 8, 3 are created and 5 are not.
    rig.proxy.inject("post pods", rig.proxy.forward, times=7)
    rig.proxy.inject("post pods", create_and_never_answer, times=3)
    lost = rig.proxy.inject("post pods", never_answer, times=5)
    await rig.resize(40)
    await eventually(lambda: (lost.hits, len(rig.config.pods)), equals=(5, 14))
    rig.operator.process.kill()

    await rig.recovers_and_still_works()
    assert len(pod_writes(cluster, standby)) == 26 + 1


async def test_a_leader_frozen_past_its_lease_writes_no_pod_when_thawed(rig, cluster):
    await rig.start(*QUICK_LEASE)
    standby = await cluster.start_operator(*QUICK_LEASE, lead=False)
    before = len(pod_writes(cluster, rig.operator))

    rig.operator.signal(signal.SIGSTOP)
    await rig.lose_a_pod()
    await standby.leading()
    await rig.recovers()
    rig.operator.signal(signal.SIGCONT)

    await eventually(lambda: rig.operator.logged("standing by"))
    await rig.recovers_and_still_works()
    assert len(pod_writes(cluster, rig.operator)) == before


async def test_a_leader_that_is_cut_off_steps_down_stays_healthy_and_can_lead_again(rig, cluster):
    await rig.start(*QUICK_LEASE)
    standby = await cluster.start_operator(*QUICK_LEASE, lead=False)

    rig.proxy.cut_off()
    await rig.lose_a_pod()
    await standby.leading()
    assert await rig.operator.metric("leader") == 0
    assert await rig.operator.get("/healthz") == (200, "ok\n")
    await rig.recovers()

    rig.proxy.heal()
    await standby.stop()
    await rig.operator.leading()
    await rig.recovers_and_still_works()


async def test_sigterm_releases_the_lease_and_the_standby_takes_over_at_its_next_try(rig, cluster):
    # Only a release can explain a takeover within the test's time.
    flags = ("--leader-elect-lease-duration=1h",)
    await rig.start(*flags)
    standby = await cluster.start_operator(*flags, lead=False)

    await rig.operator.stop()

    await standby.leading()
    assert (await cluster.get(LEASE_PATH))["spec"]["holderIdentity"] == standby.identity
    await rig.recovers_and_still_works()


async def test_sigterm_lets_a_create_land_before_the_lease_is_released(rig, cluster):
    await rig.start(*QUICK_LEASE)
    await cluster.start_operator(*QUICK_LEASE, lead=False)

    async def signal_then_dawdle(request):
        rig.operator.signal(signal.SIGTERM)
        await asyncio.sleep(1.5)  # A slow admission webhook: time enough for a takeover.
        return await rig.proxy.forward(request)

    rig.proxy.inject("post pods", signal_then_dawdle)
    await rig.lose_a_pod()

    await eventually(rig.operator.process.popen.poll, equals=0)
    assert len(pod_writes(cluster, rig.operator)) == 5
    await rig.recovers_and_still_works()


@pytest.mark.parametrize("slow", ["list pods", "list nodes"])
async def test_a_new_leader_acts_only_on_a_fresh_and_whole_view(rig, cluster, slow):
    await rig.start(*QUICK_LEASE)
    standby = await rig.start_operator(*QUICK_LEASE, lead=False)
    let_through = asyncio.Event()

    async def when_let_through(request):
        await let_through.wait()
        return await rig.proxy.forward(request)

    held = rig.proxy.inject(slow, when_let_through)
    await rig.operator.stop()
    await eventually(lambda: held.hits and len(rig.proxy.watches) == WATCHES - 1)
    await eventually(lambda: len(cluster.writes(standby)) >= 3)
    assert {write.resource for write in cluster.writes(standby)} == {"leases"}
    assert (await standby.get("/readyz"))[0] == 503

    let_through.set()
    await rig.recovers_and_still_works()
