"""The counters of what a buffer costs and what it saves, and the time until a pod runs."""

from asyncio import sleep

import pytest

from tests.support import specs
from tests.support.virtual_cluster import START, on_virtual_cluster, until

STARTUPS = "workload_startup_duration_seconds"


def priced(number, currency="USD"):
    """Each core costs 1 a second."""
    pricing = {"currency": currency, "perHour": {"cpu": 3600}}
    return specs.fixed(number, control=specs.NO_COOLDOWN) | {"pricing": pricing}


async def spent_in(cluster, seconds, name="cost_total"):
    before = cluster.metric(name)
    await sleep(seconds)
    return cluster.metric(name) - before


@on_virtual_cluster
async def test_cost_follows_the_pods_that_run(cluster):
    config = await cluster.start(priced(2), cpu=4)
    assert await spent_in(cluster, 100) == pytest.approx(200)
    assert await spent_in(cluster, 100, "node_cost_total") == pytest.approx(400)

    before = cluster.metric("cost_total")
    config.resize(6)
    await sleep(100)

    assert cluster.metric("cost_total") - before == pytest.approx(400, abs=2)


@on_virtual_cluster
async def test_a_node_stops_counting_once_a_workload_needs_it(cluster):
    await cluster.start(priced(1), cpu=4)
    assert cluster.metric("node_cost_per_month", currency="USD") == 4 * 3600 * 730

    cluster.add_pod("web", cpu="3")

    await until(lambda: cluster.metric("node_cost_per_month") == 0, within=31)
    await sleep(1)
    assert await spent_in(cluster, 100, "node_cost_total") == 0


@on_virtual_cluster
async def test_an_invalid_config_goes_on_costing_and_a_suspended_one_does_not(cluster):
    config = await cluster.start(priced(2))
    config.resize(-1)
    await until(lambda: config.reason("Valid") == "InvalidSpec", within=2)
    assert await spent_in(cluster, 100) == pytest.approx(200)

    config.edit({"bufferPods": {"number": 2}, "suspend": True})
    await sleep(2)

    assert await spent_in(cluster, 100) == 0
    assert cluster.metric("cost_total") > 200


@on_virtual_cluster
async def test_money_is_never_carried_into_another_currency(cluster):
    config = await cluster.start(priced(1))

    config.edit({"pricing": {"currency": "€"}})
    await sleep(5)
    assert cluster.metric("cost_total", currency="USD") is None
    assert cluster.metric("cost_total", currency="€") == pytest.approx(5, abs=0.5)

    config.edit({"pricing": None})
    await until(lambda: cluster.metric("cost_total") is None, within=1)


@on_virtual_cluster
async def test_of_two_configs_only_the_one_that_gave_room_is_credited(cluster):
    await cluster.start(specs.fixed(1), cpu=3)
    other = cluster.add_config(specs.fixed(1), "other")
    await until(lambda: other.running == 1, within=2)
    cluster.add_pod("finds-room")
    preemptor = cluster.add_pod("preempts")
    await sleep(0.5)

    cluster.preempt_for(preemptor, other.pods[0])
    await sleep(1)

    assert cluster.metric("workload_starts_total", start="instant") == 4
    assert [cluster.metric("starts_saved_total", config=each) for each in ("buffer", "other")] == [
        0,
        1,
    ]


@on_virtual_cluster
async def test_room_that_is_yielded_saves_a_start(cluster):
    await cluster.start(specs.fixed(1, control={"yieldToNonPreempting": True}), cpu=1)

    cluster.add_pod("polite", preemptionPolicy="Never")

    await until(lambda: cluster.metric("starts_saved_total") == 1, within=5)


@on_virtual_cluster
async def test_a_pod_that_pulls_is_instant_and_its_time_shows(cluster):
    await cluster.start(specs.fixed(1))
    cluster.phase_when_bound = "Pending"
    slow, brief, refused = (cluster.add_pod(name) for name in ("slow", "brief", "refused"))
    await sleep(60)
    assert cluster.metric(f"{STARTUPS}_count") == 0

    for pod, phase in ((slow, "Running"), (brief, "Succeeded"), (refused, "Failed")):
        cluster.api.update("pods", pod.uid, {"status": {"phase": phase}})
    await sleep(1)
    cluster.api.update("pods", slow.uid, {"metadata": {"labels": {"edited": "yes"}}})
    await sleep(1)

    assert cluster.metric(f"{STARTUPS}_count") == 2
    assert cluster.metric(f"{STARTUPS}_sum", start="instant") == pytest.approx(120, abs=0.5)


@on_virtual_cluster
async def test_a_new_leader_times_a_pod_that_waits_from_its_creation(cluster):
    cluster.add_node(1)
    cluster.add_pod("runs")
    waits = cluster.add_pod("waits")
    created = {"creationTimestamp": START.strftime("%Y-%m-%dT%H:%M:%SZ")}
    cluster.api.update("pods", waits.uid, {"metadata": created})
    await sleep(100)
    await cluster.start_controller()
    await sleep(20)

    cluster.add_node(1)

    await until(lambda: cluster.metric(f"{STARTUPS}_count") == 1, within=3)
    assert cluster.metric(f"{STARTUPS}_sum", start="waited") == pytest.approx(121, abs=1.5)
