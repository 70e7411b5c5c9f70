from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bufferop.adaptive.history import History
from bufferop.api.spec import Pricing
from bufferop.cache.state import ClusterState
from bufferop.cli.commands.plan.apply import Application
from bufferop.cli.inputs.configs import validate_configs
from bufferop.cluster import wire
from bufferop.cluster.capacity_buffer import CapacityBuffer, PodTemplate
from bufferop.cluster.pod import Role
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.key import BUFFER_PODS
from bufferop.simulation.autoscaler import Pool
from tests.support import records, specs
from tests.support.commands import as_read, manifest
from tests.support.learning import learn
from tests.support.recipes import pause
from tests.support.world import World

POOL = Pool("general", {"cpu": "12", "memory": "48Gi"}, min_size=1, max_size=200)
PRICING = Pricing.model_validate({"perHour": {"cpu": 0.1}})


def world_of(spec, *busy):
    """Nodes with these many cores in use."""
    world = World(spec, *(POOL.node(f"n{index}") for index in range(len(busy))), pool=POOL)
    world.put(
        *(records.workload(f"n{index}", cpu=str(cpu)) for index, cpu in enumerate(busy) if cpu)
    )
    return world


def report(cluster, *objects, seconds=0, cooldowns=True):
    reading = as_read(*objects)
    application = Application(validate_configs(reading), reading.documents, "buffers")
    return application.plan(cluster, records.at(seconds), cooldowns=cooldowns, pricing=PRICING)


def forecast(world, spec, *others, installed=True, **options):
    cluster = world.state(installed=installed)
    (item,) = report(cluster, manifest(spec), *others, **{"seconds": world.seconds} | options).items
    return item


def new(spec, *busy, **options):
    return forecast(world_of(spec, *busy), spec, installed=False, **options)


def reasons(item):
    return [each.reason for each in item.findings]


def test_pods_take_the_room_on_busy_nodes_before_they_need_new_ones():
    item = new(specs.fixed(20), 10, 9)
    (group,) = item.groups
    assert (item.action, group.create, group.settles_at, item.extra_nodes) == ("create", 20, 20, 2)
    assert (item.cost.per_month, item.cost.extra_nodes_per_month) == (20 * 73, 24 * 73)


@pytest.mark.parametrize("backend", ["pods", "capacityBuffer"])
def test_room_that_another_capacity_buffer_has_is_not_free(backend):
    spec = specs.with_pods(specs.fixed(8), backend=backend)
    world = world_of(spec, 2)
    conditions = [wire.Condition(each, "True") for each in ("ReadyForProvisioning", "Provisioning")]
    identity, capacity = ("other", "apps", "other", ""), world.snapshot.capacity
    sizes = ("other", 6, "other", 6, tuple(conditions))
    capacity.change_buffer(None, CapacityBuffer(*identity, records.EPOCH, *sizes))
    capacity.change_template(None, PodTemplate(*identity, "", records.workload()))

    item = forecast(world, spec, installed=False)

    assert (item.extra_nodes, reasons(item)) == (1, [])


def test_a_new_node_brings_its_daemonsets():
    world = world_of(specs.fixed(12), 10)
    world.put(records.workload("n0", owner="DaemonSet", cpu="2"))
    assert forecast(world, specs.fixed(12), installed=False).extra_nodes == 2


def test_spare_anchors_take_empty_nodes_and_cost_them_whole():
    item = new(specs.anchors(count=specs.absolute(3)), 1, 0)
    assert (item.extra_nodes, item.cost.per_month) == (2, 3 * 12 * 73)


def test_a_new_shape_replaces_every_pod():
    world = world_of(specs.fixed(4), 8)
    world.converge()
    item = forecast(world, specs.fixed(4, {"cpu": "2"}))
    (group,) = item.groups
    assert (item.action, group.delete, group.create, item.extra_nodes) == ("update", 4, 4, 1)
    assert (item.cost.per_month_before, item.cost.per_month) == (4 * 73, 8 * 73)


def test_a_cooldown_holds_the_writes_back_but_not_the_estimate():
    world = world_of(specs.fixed(20), 12)
    world.settle()
    world.edit(specs.fixed(21))
    world.converge()
    item = forecast(world, specs.fixed(2))
    (group,) = item.groups
    assert (group.target, group.delete, group.cooldown.direction) == (21, 0, "down")
    assert (group.settles_at, item.freed_nodes) == (2, 1)
    assert forecast(world, specs.fixed(2), cooldowns=False).groups[0].delete == 19


@pytest.mark.parametrize("edit", [{"suspend": True}, {"nodeBuffer": {"strategy": "resource-only"}}])
def test_a_group_that_is_switched_off_is_listed_with_its_deletions(edit):
    spec = specs.anchors(count=specs.absolute(2))
    world = world_of(spec, 0, 0)
    world.converge()
    item = forecast(world, spec | edit)
    assert ([each.delete for each in item.groups if each.anchor], item.freed_nodes) == ([2], 2)


def test_the_same_spec_with_its_defaults_spelt_out_is_unchanged():
    world = world_of(specs.fixed(2), 1)
    world.converge()
    item = forecast(world, specs.fixed(2) | {"suspend": False})
    assert (item.action, item.groups[0].create, item.groups[0].delete) == ("unchanged", 0, 0)


def test_a_rule_that_feeds_on_its_nodes_is_followed_to_its_cap():
    item = new(specs.linear({"cpu": "4"}, nodesPerReplica=0.3, cap=60) | {"control": {}}, 12)
    assert (item.groups[0].wanted, item.groups[0].settles_at, item.extra_nodes) == (4, 60, 20)
    assert reasons(item) == ["SizeFeedsOnItself", "Max"]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (specs.fixed(2, {"cpu": "13"}), "larger than any node"),
        (specs.fixed(2, nodeSelector={"a": "b"}), "No node matches nodeSelector a=b"),
    ],
)
def test_pods_that_no_node_would_take_are_named_and_buy_none(spec, words):
    item = new(spec, 1)
    assert (item.pods_without_node, item.extra_nodes, words in item.findings[0].message) == (
        2,
        0,
        True,
    )


def test_a_cost_says_what_it_has_no_price_for_and_bills_no_pod_that_cannot_run():
    nowhere = {"nodeSelector": {"node-pool": "gpu"}}
    spec = specs.fixed(1, {"cpu": "1", "a.b/gpu": "1"}, **nowhere)
    item = new(spec | {"nodeBuffer": {"count": specs.absolute(1)}}, 1)
    assert "for a.b/gpu, or for the nodes of the spare anchors" in item.findings[-1].message
    assert (item.cost.per_month, new(specs.fixed(1, {"cpu": "99"}), 1).cost.per_month) == (73, 0)


def test_a_window_is_applied_at_its_time_and_averaged_in_the_cost():
    window = specs.window("day", "0 6 * * *", "6h", bufferPods={"number": 9})
    spec = specs.fixed(1) | {"schedules": [window]}
    night, day = new(spec, 1), new(spec, 1, seconds=7 * 3600)
    assert (night.groups[0].create, day.groups[0].create) == (1, 9)
    assert [(each.windows[0].open, each.windows[0].until.hour) for each in (night, day)] == [
        (False, 6),
        (True, 12),
    ]
    assert night.cost.per_month_over_schedules == day.cost.per_month_over_schedules == 3 * 73


def test_a_plan_for_another_time_keeps_what_was_learned():
    spec = specs.computed("adaptive", {}, {"cpu": "1"})
    world, history = world_of(spec, 1), History.new({"cpu": 1000})
    learn(history, 7, records.EPOCH.timestamp())
    world.plan(histories={BUFFER_PODS: history})
    assert forecast(world, spec, cooldowns=False).groups[0].wanted >= 7


def test_a_workload_and_a_class_in_the_same_file_count():
    workload = {"name": "room", "namespace": "spare", "percentage": 50}
    spec = specs.computed("workload", workload, priorityClassName="low")
    low = {"kind": "PriorityClass", "metadata": {"name": "low"}, "value": -1000}
    world = world_of(spec, 1)
    assert reasons(forecast(world, spec)) == ["WorkloadNotFound", "PriorityClassMissing"]
    item = forecast(world, spec, low, pause(replicas=5))
    assert (item.groups[0].create, reasons(item)) == (3, ["PriorityBelowCutoff"])


@pytest.mark.parametrize(
    "broken", [{"tolerations": [1]}, {"containers": [{"name": "a", "resources": 1}]}]
)
def test_a_malformed_workload_beside_a_config_is_left_out_with_a_note(broken):
    planned = report(world_of(specs.fixed(1), 1).state(), manifest(specs.fixed(1)), pause(**broken))
    assert (planned.items[0].valid, "Deployment at file:1" in planned.notes[0]) == (True, True)


def test_the_shipped_classes_are_assumed_only_before_the_install():
    def valid(has_crd):
        cluster = replace(ClusterState(Snapshot()), has_crd=has_crd)
        return report(cluster, manifest(specs.fixed(1))).items[0].valid

    assert (valid(False), valid(True)) == (True, False)


def test_configs_of_one_file_share_the_nodes_and_know_of_each_other():
    configs = [manifest(specs.auto(50), name) for name in "ab"]
    items = report(world_of(specs.fixed(0), 8).state(), *configs).items
    assert [(each.groups[0].create, each.extra_nodes) for each in items] == [(8, 1), (8, 0)]
    assert [reasons(each) for each in items] == [["DemandCountedTwice"]] * 2


SHAPES = st.sampled_from([{"cpu": "1"}, {"cpu": "5"}])
SPECS = st.builds(
    lambda pods, spares: pods | {"nodeBuffer": {"count": spares}, "control": specs.NO_COOLDOWN},
    st.builds(specs.fixed, st.integers(0, 12), SHAPES)
    | st.builds(specs.auto, st.integers(1, 40), SHAPES),
    st.builds(specs.absolute, st.integers(0, 2)) | st.builds(specs.percentage, st.integers(0, 100)),
)


@settings(max_examples=40)
@given(SPECS, SPECS, st.lists(st.integers(7, 12), min_size=1, max_size=3))
def test_the_pods_foretold_are_those_that_the_planner_then_makes_and_removes(old, spec, busy):
    world = world_of(old, *busy)
    world.settle()
    item = forecast(world, spec)
    before = set(world.pods)
    world.edit(spec)
    world.settle()
    sizes = [len(world.having(role)) for role in (Role.BUFFER, Role.ANCHOR)]
    assert [each.settles_at for each in item.groups] == sizes
    growth = sum(each.create - each.delete for each in item.groups)
    assert growth == len(world.pods) - len(before)


def test_a_new_adaptive_buffer_is_sized_from_the_pods_that_run_as_the_operator_does():
    spec = {"bufferPods": {"strategy": "adaptive", "number": 0}}
    world = world_of(spec, *[3] * 12)

    item = forecast(world, spec, installed=False)
    world.converge()

    assert sum(group.create for group in item.groups) == len(world.having(Role.BUFFER)) > 0


def test_a_new_adaptive_config_shows_what_it_starts_with_and_how_far_it_may_grow():
    spec = {"bufferPods": {"strategy": "adaptive", "max": 50}}
    world = world_of(spec, 4, 4, 4, 4)
    item = forecast(world, spec, installed=False)
    watching = forecast(world, spec | {"observeOnly": True}, installed=False)
    world.converge()

    assert item.groups[0].create == len(world.having(Role.BUFFER)) > 0
    assert item.learns_up_to == 50
    assert (watching.groups[0].create, watching.groups[0].would_hold) == (0, item.groups[0].create)


@pytest.mark.parametrize(("cpu", "found"), [("64", True), ("2", False)])
def test_a_config_that_only_observes_is_told_that_its_pods_would_fit_no_node(cpu, found):
    item = new(specs.fixed(2, {"cpu": cpu}) | {"observeOnly": True}, 4)
    assert ("NoNodeFits" in reasons(item)) == found


def test_other_prices_leave_the_budget_in_force():
    spec = specs.fixed(2) | {"pricing": {"perHour": {"cpu": 1e-9}, "monthlyBudget": 0.1}}
    item = forecast(world_of(spec, 12), spec, installed=False)

    assert (item.budget.exhausted, item.groups[0].create) == (True, 0)
