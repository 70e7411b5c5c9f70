"""pricing.monthlyBudget in the operator. The node has 4 cores, so it costs 4 an hour."""

from asyncio import sleep

import pytest

from tests.support import specs
from tests.support.virtual_cluster import on_virtual_cluster, until

MINUTE = 60


def budgeted(budget, spec=None):
    return (spec or specs.fixed(2)) | {"pricing": {"perHour": {"cpu": 1}, "monthlyBudget": budget}}


def spent(config):
    return config.status["budget"]["spent"]


async def spend_all(cluster, spec=None):
    """Of 2, 1.33 is kept back for the node's last 20 minutes. The rest lasts for 10."""
    config = await cluster.start(budgeted(2, spec), cpu=4)
    await sleep(9 * MINUTE)
    assert config.pods
    await until(lambda: not config.pods, within=MINUTE + 10)
    await sleep(5)
    return config


@pytest.mark.parametrize(
    "spec", [specs.fixed(2), specs.anchors(count=specs.absolute(1)), specs.anchors(hold=True)]
)
@on_virtual_cluster
async def test_placeholders_go_in_time_to_pay_for_their_nodes_last_minutes(cluster, spec):
    config = await spend_all(cluster, spec)
    reasons = [config.reason(each) for each in ("Ready", "Effective", "Limited")]
    assert reasons == ["BudgetSpent", "BudgetSpent", "Budget"]
    assert config.condition("Effective")["status"] == "False"
    assert "BudgetSpent" in config.events

    await sleep(25 * MINUTE)
    assert not config.pods
    assert spent(config) == cluster.metric("budget_spent") == pytest.approx(2, abs=0.05)


@on_virtual_cluster
async def test_what_was_spent_survives_a_failover_suspend_and_edits(cluster):
    config = await spend_all(cluster)
    cluster.api.requests.clear()
    for edit in ({"suspend": True}, {"pricing": None}):
        config.edit(edit)
        await sleep(5)
    await cluster.start_controller()
    config.edit(budgeted(0.7, specs.fixed(1)) | {"suspend": False})
    await sleep(MINUTE)
    assert (cluster.count("create pods"), spent(config) > 0.65) == (0, True)

    config.edit(budgeted(10_000, specs.fixed(1)))
    await until(lambda: config.running == 1, within=2)


@on_virtual_cluster
async def test_the_time_with_no_operator_is_paid_for(cluster):
    config = await cluster.start(budgeted(10), cpu=4)
    await sleep(20)
    await cluster.controller.aclose()
    await sleep(180 * MINUTE)
    await cluster.start_controller()
    await until(lambda: not config.pods, within=2)
    await sleep(1)
    assert spent(config) == pytest.approx(12, abs=0.1)


@on_virtual_cluster
async def test_an_invalid_config_does_not_keep_its_pods_past_the_budget(cluster):
    config = await cluster.start(budgeted(2), cpu=4)
    config.edit({"placeholderPod": {"labels": {"not a key": ""}}})
    await sleep(20)
    await cluster.start_controller()
    await sleep(8 * MINUTE)
    assert (config.reason("Ready"), config.running) == ("Invalid", 2)
    await until(lambda: not config.pods, within=2 * MINUTE)


@on_virtual_cluster
async def test_a_node_that_cannot_be_paid_for_is_not_asked_for(cluster):
    cluster.add_node(4)
    config = cluster.add_config(budgeted(1))
    await cluster.start_controller()
    await sleep(MINUTE)
    assert (config.reason("Ready"), cluster.count("create pods")) == ("BudgetSpent", 0)


@on_virtual_cluster
async def test_room_on_a_node_that_is_needed_anyway_is_free(cluster):
    cluster.add_pod("web", cpu="2")
    cluster.add_node(4)
    await sleep(2)
    config = cluster.add_config(budgeted(0.01))
    await cluster.start_controller()
    await sleep(MINUTE)
    cluster.api.requests.clear()
    await sleep(15 * MINUTE)
    assert (config.running, spent(config), cluster.writes) == (2, 0, [])


@on_virtual_cluster
async def test_a_size_that_the_budget_cannot_keep_up_is_warned_of(cluster):
    config = await cluster.start(budgeted(960), cpu=4)
    effective = config.condition("Effective")
    assert (effective["status"], effective["reason"]) == ("True", "BudgetRunsOut")
    assert "2,900.00 a month" in effective["message"]
    assert "in about 10 days" in effective["message"]


@on_virtual_cluster
async def test_a_suspended_config_is_not_charged_for_the_days_with_no_operator(cluster):
    config = await cluster.start(budgeted(100), cpu=4)
    config.edit({"suspend": True})
    await sleep(MINUTE)
    await cluster.controller.aclose()
    await sleep(48 * 60 * MINUTE)
    config.edit({"suspend": False})
    await cluster.start_controller()
    await until(lambda: config.running == 2, within=3)
    assert spent(config) < 2


@pytest.mark.parametrize("opens_after", [2, 4, 6, 8, 10])
@on_virtual_cluster
async def test_a_window_that_cannot_be_paid_for_creates_no_pod(cluster, opens_after):
    window = specs.window("sale", "1 8 * * *", "1h", bufferPods={"number": 40})
    cluster.add_node(4)
    await sleep(40 - opens_after)
    config = cluster.add_config(budgeted(10, specs.fixed(0) | {"schedules": [window]}))
    await cluster.start_controller()
    await sleep(MINUTE)
    assert (config.reason("Ready"), cluster.count("create pods")) == ("BudgetSpent", 0)


@on_virtual_cluster
async def test_the_status_comes_to_rest_once_nothing_is_spent(cluster):
    config = await cluster.start(budgeted(10_000), cpu=4)
    await sleep(MINUTE)
    cluster.add_pod("web", cpu="2")
    await sleep(20 * MINUTE)
    cluster.api.requests.clear()
    await sleep(10 * MINUTE)
    assert config.status["budget"]["spending"]["perMonth"] == 0 < spent(config)
    assert len(cluster.writes) <= 4

    config.edit({"suspend": True})
    await sleep(MINUTE)
    cluster.api.requests.clear()
    await sleep(30 * MINUTE)
    assert cluster.writes == []
