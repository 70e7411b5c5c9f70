"""observeOnly in the operator."""

from asyncio import sleep

import pytest

from tests.support import specs
from tests.support.answers import refused
from tests.support.virtual_cluster import on_virtual_cluster, until

OBSERVE = {"observeOnly": True}
PRICES = {"perHour": {"cpu": 1}}
NODE = 4 * 730
ALWAYS = specs.window("always", "* * * * *", "2m", bufferPods={"number": 5})


async def observing(cluster, spec, **policy):
    """Beside one node of 4 cores, which a pod fills."""
    cluster.add_node(4)
    cluster.add_pod("full", cpu="4")
    await sleep(2)
    config = cluster.add_config({"pricing": PRICES} | spec | OBSERVE)
    await cluster.start_controller(**policy)
    await sleep(15)
    return config


@pytest.mark.parametrize(
    ("spec", "size", "nodes"),
    [
        (specs.fixed(3, prePull={"images": ["a:1"]}), 3, 1),
        (specs.with_pods(specs.fixed(9), backend="capacityBuffer"), 9, 3),
        (specs.fixed(1) | {"schedules": [ALWAYS]}, 5, 2),
        (specs.auto(50), 4, 1),
        (specs.anchors(count=specs.absolute(2)), 2, 2),
        (specs.anchors(hold=True), 1, 0),
    ],
)
@on_virtual_cluster
async def test_it_creates_nothing_and_gives_its_size_and_cost(cluster, spec, size, nodes):
    config = await observing(cluster, spec)
    assert set(cluster.writes) == {"patch bufferconfigs"}
    groups = config.status["groups"]
    sums = [sum(each[key] for each in groups) for key in ("wanted", "wouldHold", "target")]
    assert (sums, config.reason("Ready")) == ([size, size, 0], "Observing")
    assert cluster.metric("placeholder_pods_would_hold") == size
    assert config.status["observed"]["nodesPerMonth"] == nodes * NODE
    assert cluster.metric("observed_node_cost_per_month") == nodes * NODE

    cluster.api.requests.clear()
    await sleep(120)
    assert cluster.writes == []


async def six_pods_wait_for_two_nodes(cluster):
    for index in range(6):
        cluster.add_pod(f"web-{index}")
    await sleep(60)
    cluster.add_node(4)
    cluster.add_node(4)
    await sleep(45)


def shares(config):
    observed = config.status["observed"]
    return [observed.get(key) for key in ("starts", "instantPercent", "actualInstantPercent")]


@on_virtual_cluster
async def test_it_counts_the_starts_that_its_nodes_would_have_had_room_for(cluster):
    config = await observing(cluster, specs.fixed(3))
    await six_pods_wait_for_two_nodes(cluster)
    assert shares(config) == [6, 66.67, 0]
    assert cluster.metric("observed_instant_ratio", case="live") == pytest.approx(0.6667)
    assert cluster.metric("workload_starts_total", start="waited") == 6

    config.edit({"pricing": {"monthlyBudget": 10**6}})
    await cluster.start_controller()
    await sleep(45)
    assert shares(config) == [6, 66.67, 0]
    config.resize(8)
    await sleep(5)
    assert shares(config) == [0, None, None]


@on_virtual_cluster
async def test_going_live_keeps_what_was_learned_and_waits_for_no_cooldown(cluster):
    config = await observing(cluster, specs.computed("adaptive", {}) | {"control": {}})
    await six_pods_wait_for_two_nodes(cluster)
    size = config.group["wouldHold"]
    assert size > 1
    assert (
        config.status["adaptive"]["achievedPercent"] == pytest.approx(shares(config)[1], 0.01) != 0
    )

    config.edit({"observeOnly": False})
    await until(lambda: len(config.pods) == size, within=3)
    await sleep(3)
    assert (config.status["adaptive"]["starts"], "observed" in config.status) == (6, False)


@on_virtual_cluster
async def test_it_takes_no_share_of_a_cap(cluster):
    await observing(cluster, specs.fixed(3), max_placeholders=3)
    live = cluster.add_config(specs.fixed(3), "live")
    await until(lambda: len(live.pods) == 3, within=3)


@pytest.mark.parametrize("edit", [{}, {"placeholderPod": {"labels": {"not a key": ""}}}])
@on_virtual_cluster
async def test_a_live_config_that_starts_to_observe_gives_up_its_pods_at_once(cluster, edit):
    config = await cluster.start(specs.fixed(3))
    config.edit(OBSERVE | edit)
    await until(lambda: not config.pods, within=1)


@on_virtual_cluster
async def test_what_it_would_have_spent_stops_it_but_does_not_count_once_it_is_live(cluster):
    config = await observing(cluster, specs.fixed(3) | {"pricing": PRICES | {"monthlyBudget": 2}})
    assert config.group["wouldHold"] == 3
    await sleep(11 * 60)
    assert (config.group["wouldHold"], config.reason("Limited")) == (0, "Budget")

    config.edit({"observeOnly": False})
    await until(lambda: len(config.pods) == 3, within=3)


@on_virtual_cluster
async def test_it_says_that_its_pods_would_be_refused(cluster):
    cluster.admit_with(refused(403, "violates PodSecurity"))
    config = await observing(cluster, specs.fixed(3))
    effective = config.condition("Effective")
    assert (effective["status"], effective["reason"]) == ("False", "CreateRefused")
    assert "violates PodSecurity" in effective["message"]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"suspend": True}, "Suspended"),
        ({"placeholderPod": {"labels": {"not a key": ""}}}, "Invalid"),
        ({"bufferPods": {"strategy": "fixed"}}, "Filled"),
    ],
)
@on_virtual_cluster
async def test_an_adaptive_config_that_has_gone_live_can_stop_learning(cluster, edit, reason):
    config = await observing(cluster, specs.computed("adaptive", None))
    config.edit({"observeOnly": False})
    await until(lambda: config.pods, within=3)
    config.edit(edit)
    await until(lambda: config.reason("Ready") == reason, within=3)
    assert bool(config.pods) == (reason == "Invalid")
