"""What a budget makes of a plan, with several pools, devices, windows and either backend."""

import pytest
from msgspec.structs import replace

from bufferop.api.spec import Pricing
from bufferop.api.status import BudgetStatus, Spending, Status
from bufferop.cluster import wire
from bufferop.cluster.capacity_buffer import CapacityBuffer
from bufferop.cluster.pod import Role
from bufferop.cluster.scope import Scope
from bufferop.planning.cost.meter import Meter
from bufferop.planning.cost.spending import DAY, markup
from bufferop.planning.key import BUFFER_PODS
from tests.support import records, specs
from tests.support.learning import adaptive
from tests.support.pools import GENERAL, GPU, GPUS, ON_GPU, TOLERATES_GPU, Pools, shapeless
from tests.support.records import at
from tests.support.world import World


def budgeted(spec, budget, **prices):
    return spec | {"pricing": {"perHour": prices or {"cpu": 1}, "monthlyBudget": budget}}


def having_spent(*days, per_month=0):
    spending = Spending(time=at(0), days=list(days), per_month=per_month)
    return Status(budget=BudgetStatus(spending=spending))


@pytest.mark.parametrize(
    "floor",
    [
        {"bufferPods": {"strategy": "adaptive", "number": 200}},
        {"schedules": [specs.window("sale", "* * * * *", "2m", bufferPods={"number": 200})]},
        {"nodeBuffer": {"count": specs.absolute(50)}},
    ],
)
def test_a_paced_buffer_does_not_ask_for_nodes_that_it_cannot_pay_for(floor):
    world = World(budgeted(adaptive() | floor, 300), records.node("a", 4))
    world.status = having_spent(280)
    planned = world.plan()
    assert (planned.status.is_budget_spent, planned.has_writes) == (True, False)


def test_a_buffer_that_is_paced_down_to_nothing_is_not_effective():
    world = World(budgeted(adaptive(), 300), records.node("a", 4))
    world.put(records.workload("a", cpu="4"))
    world.status = having_spent(200)
    status = world.plan().status
    assert (status.groups[0].wanted, status.is_budget_spent) == (0, False)
    effective = status.condition("Effective")
    assert (effective.status, effective.reason) == ("False", "BudgetSpent")


def test_a_budget_that_is_ample_does_not_pace_a_buffer_whose_figures_an_edit_has_reset():
    assert markup(500, [0, *[10] * 30], 0, at(0)) == 1


@pytest.mark.parametrize("edit", [{"priorityClassName": "missing"}, {"labels": {"not a key": ""}}])
def test_a_new_leader_charges_for_the_capacity_buffer_of_an_invalid_config(edit):
    spec = specs.with_pods(specs.fixed(2, **edit), backend="capacityBuffer")
    world = World(budgeted(spec, 300), records.node("a", 4))
    taken_up = (wire.Condition("Provisioning", "True"),)
    identity = "held", "buffers", "held", world.config.uid, records.EPOCH
    held = CapacityBuffer(*identity, "held", 2, "held", 2, taken_up)
    world.snapshot.capacity.change_buffer(None, held)
    budget = having_spent(per_month=4 * 730).budget.model_copy(update={"monthly_budget": 300})
    world.status = Status(budget=budget)
    assert not world.plan().unused_objects
    assert world.status.condition("Valid").status == "False"
    world.seconds = 4 * DAY
    assert world.plan().unused_objects == [held]


def rate_as_busy_nodes_go(world, scopes, *names):
    """Of the placeholders, just after these nodes and their pods have gone."""
    meter, pricing = Meter(world.snapshot), Pricing.model_validate({"perHour": {"cpu": 1}})
    meter.scopes = scopes
    meter.per_month(world.having(Role.BUFFER), pricing, 0)
    world.remove(*world.having(Role.WORKLOAD))
    for name in names:
        world.remove_node(name)
    return meter.per_month(world.having(Role.BUFFER), pricing, 10) / 730


def test_a_node_that_goes_in_one_pool_does_not_pay_for_a_node_in_another():
    nodes = records.node("dear", 64, {"pool": "dear"}), records.node("cheap", 2, {"pool": "cheap"})
    world = World(specs.fixed(1, nodeSelector={"pool": "dear"}), *nodes)
    world.put(records.workload("cheap", cpu="2"))
    world.converge()
    scopes = [Scope.of({"nodeSelector": {"pool": each}}) for each in ("dear", "cheap")]
    assert rate_as_busy_nodes_go(world, scopes, "cheap") == 64


@pytest.mark.parametrize(("node", "rate"), [(records.node, 0), (records.karpenter_node, 8)])
def test_a_node_that_real_pods_have_left_is_free_for_a_while_but_not_under_karpenter(node, rate):
    world = World(specs.fixed(1), node("a", 8))
    world.put(records.workload("a", cpu="6"))
    world.converge()
    assert rate_as_busy_nodes_go(world, [world.memory().groups[BUFFER_PODS].template.scope]) == rate


@pytest.mark.parametrize("observes", [False, True])
def test_a_learned_pool_whose_devices_have_no_price_is_reported(observes):
    spec = shapeless() | {"observeOnly": observes}
    pools = Pools(budgeted(spec, 10**9))
    pools.start(GENERAL)
    assert pools.status.condition("Effective").reason != "PriceMissing"
    pools.start(GPUS, **ON_GPU)
    effective = pools.status.condition("Effective")
    assert (effective.reason, GPU in effective.message) == ("PriceMissing", True)

    pools.edit(budgeted(spec, 10**9, cpu=1, **{GPU: 0}))
    assert pools.plan().status.condition("Effective").reason != "PriceMissing"


@pytest.mark.parametrize("observes", [False, True])
@pytest.mark.parametrize(("prices", "is_spent"), [({}, True), ({GPU: 0}, False)])
def test_gpus_with_no_price_do_not_escape_the_budget(prices, is_spent, observes):
    """The cores cost 300 for the last 20 minutes, and the GPUs 4,000."""
    spec = specs.anchors(count=specs.absolute(1), pod={"tolerations": TOLERATES_GPU})
    world = World(budgeted(spec | {"observeOnly": observes}, 1000, cpu=1, **prices), GPUS)
    assert world.plan().status.is_budget_spent == is_spent


@pytest.mark.parametrize(
    ("devices", "cores"),
    [
        ({GPU: 2}, 60),
        ({"nvidia.com/mig-1g.5gb": 14}, 60),
        ({"gpu.intel.com/i915": 1, "gpu.intel.com/millicores": 1000}, 30),
        ({"vpc.amazonaws.com/pod-eni": 9}, 0),
    ],
)
def test_only_a_budget_gives_a_price_to_gpus_that_have_none(devices, cores):
    plain = Pricing.model_validate({"perHour": {"cpu": 1}})
    capped = plain.model_copy(update={"monthly_budget": 1})
    assert plain.per_month(devices) == 0
    assert capped.per_month(devices) == pytest.approx(plain.per_month({"cpu": 1000 * cores}))


def test_a_new_leader_goes_on_charging_for_a_node_that_placeholders_have_just_left():
    nodes = records.node("left", 4), records.node("busy", 4), records.node("other", 4)
    noon = specs.window("noon", "0 12 * * *", "4m", bufferPods={"number": 4})
    world = World(budgeted(specs.fixed(0) | {"schedules": [noon]}, 300), *nodes)
    world.put(records.workload("busy", cpu="4"))
    world.status = having_spent(per_month=4 * 730)
    assert world.plan().status.budget.spending.per_month == 4 * 730


@pytest.mark.parametrize(
    ("node", "prices", "missing"),
    [(GPUS, {"cpu": 1}, GPU), (replace(GENERAL, taints=GPUS.taints), {GPU: 2}, "cpu")],
)
def test_spare_nodes_that_the_prices_leave_out_are_reported(node, prices, missing):
    spec = specs.anchors(count=specs.absolute(1), pod={"tolerations": TOLERATES_GPU})
    effective = World(budgeted(spec, 10**9, **prices), node).plan().status.condition("Effective")
    assert f"no price for {missing}," in effective.message


def test_spare_nodes_of_a_size_that_is_not_known_are_not_said_to_be_free():
    spec = budgeted(specs.anchors(count=specs.absolute(2)), 10**6) | {"observeOnly": True}
    world = World(spec)
    assert world.plan().status.observed.nodes_per_month is None
    world.add_node(records.node("a", 4))
    assert world.plan().status.observed.nodes_per_month == 2 * 4 * 730
