"""What is read from Karpenter's NodePools, and the hold anchors that their settings call for."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from bufferop.cluster.pod import Role
from bufferop.cluster.quota import Quota
from bufferop.cluster.scope import Scope
from bufferop.planning.key import HOLD_ANCHORS
from tests.support import records, specs
from tests.support.karpenter import INSTANCE_TYPE, NODE_POOL, in_pool
from tests.support.records import karpenter_node, node_pool
from tests.support.world import World

DAY = 86400
NO_REPACKING = {"nodes": "0", "reasons": ["Underutilized"]}


@pytest.mark.parametrize(
    ("disruption", "repacks"),
    [
        ({}, True),
        ({"consolidateAfter": "1h"}, True),
        ({"consolidateAfter": "Never"}, False),
        ({"consolidationPolicy": "WhenEmpty"}, False),
        ({"budgets": [{"nodes": "0%"}]}, False),
        ({"budgets": [{"nodes": "10%"}, NO_REPACKING]}, False),
        ({"budgets": [{"nodes": "0", "reasons": ["Drifted"]}]}, True),
        ({"budgets": [NO_REPACKING | {"schedule": "@daily", "duration": "1h"}]}, True),
    ],
)
def test_whether_a_pool_repacks(disruption, repacks):
    assert node_pool(disruption=disruption).repacks == repacks


def test_how_long_its_nodes_live():
    lives = [
        node_pool(expireAfter=text).expire_after for text in ("1h30m", "Never", "9" * 20 + "h")
    ]
    assert lives == [timedelta(minutes=90), None, None]
    assert node_pool().expire_after == timedelta(days=30)


@pytest.mark.parametrize(
    ("pod", "pool", "could"),
    [
        (in_pool("general"), {}, True),
        (in_pool("other"), {}, False),
        ({"nodeSelector": {specs.ZONE: "a"}}, {}, True),
        ({"nodeSelector": {"team": "a"}}, {}, False),
        (
            {"nodeSelector": {"team": "a"}},
            {"requirements": [{"key": "team", "operator": "Exists"}]},
            True,
        ),
        ({"nodeSelector": {INSTANCE_TYPE: "cores-2"}}, {"cores": 16}, False),
        ({}, {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}, False),
    ],
)
def test_whether_a_pool_could_launch_a_node_for_a_pod(pod, pool, could):
    assert node_pool(**pool).could_launch_in(Scope.of(pod)) == could


def holds(world):
    """The cores that each hold anchor requests, by node."""
    world.converge()
    anchors = world.having(Role.ANCHOR)
    return {
        pod.node: pod.requests["cpu"] // 1000 for pod in anchors if "hold" in pod.labels.values()
    }


# Spare nodes that real pods take


def with_a_spare(**pool):
    world = World(specs.anchors(count=specs.absolute(1)))
    world.snapshot.change_node_pool(None, node_pool(**pool))
    for name in ("busy", "first"):
        world.add_node(karpenter_node(name))
    world.put(*(records.workload("busy", cpu="5") for _ in range(3)))
    world.converge()
    return world


def start(world, cpu, next_spare=None):
    world.put(pod := records.workload(cpu=cpu))
    world.converge()
    if next_spare:
        world.add_node(karpenter_node(next_spare))
        world.converge()
    return world.pods[pod.uid]


def test_the_rest_of_a_taken_spare_is_held_for_the_next_pods_until_it_is_full():
    world = with_a_spare()
    assert (start(world, "3", "second").node, holds(world)) == ("first", {"first": 13})
    assert [world.status.condition(each).reason for each in ("Ready", "Effective")] == [
        "Filled",
        "GivesRoom",
    ]
    assert (start(world, "6").node, holds(world)) == ("first", {"first": 7})
    assert (start(world, "6").node, holds(world)) == ("first", {})


def test_the_hold_outlasts_the_preemption_of_its_anchor():
    world = with_a_spare()
    start(world, "3", "second")
    (anchor,) = (pod for pod in world.having(Role.ANCHOR) if pod.node == "first")

    world.put(replace(anchor, terminating=True))
    world.plan()
    world.remove(anchor)

    assert holds(world) == {"first": 13}


@pytest.mark.parametrize("node", ["busy", "first"])
def test_the_hold_ends_for_good_when_the_load_falls_back(node):
    world = with_a_spare()
    start(world, "3", "second")

    world.remove(gone := next(pod for pod in world.having(Role.WORKLOAD) if pod.node == node))
    assert holds(world) == {}
    world.put(gone)
    assert holds(world) == {}


def test_no_more_taken_nodes_are_held_than_there_are_spares():
    world = with_a_spare()
    start(world, "9", "second")
    start(world, "9", "third")
    assert holds(world) == {"second": 7}


def test_nothing_is_held_where_the_pool_does_not_repack():
    world = with_a_spare(disruption={"consolidationPolicy": "WhenEmpty"})
    start(world, "3", "second")
    assert holds(world) == {}


def test_the_hold_uses_no_quota():
    world = with_a_spare()
    world.snapshot.change_quota(None, Quota("buffers", "team", {"cpu": 8000}, ()))
    start(world, "3", "second")
    assert holds(world) == {"first": 0}


def test_a_spare_whose_window_is_closed_is_not_sized_beyond_the_quota():
    window = specs.window("w", "2090-01-01T08:00", "1h", nodeBuffer={"count": specs.absolute(1)})
    world = World(specs.anchors() | {"schedules": [window]}, karpenter_node("a"))
    world.snapshot.change_quota(None, Quota("buffers", "team", {"cpu": 1000}, ()))
    world.converge()
    assert [each.fill for each in world.status.node_sets or ()] == []


def test_a_class_that_only_the_hold_needs_leaves_the_config_valid_if_it_is_missing():
    world = with_a_spare()
    world.snapshot.change_priority_class(
        world.snapshot.priority_classes["buffer-priority-low"], None
    )
    start(world, "3", "second")
    assert (holds(world), world.status.condition("Valid").status) == ({}, "True")


# Held nodes that expire


def lose_both(days, **pool):
    world = World(specs.anchors(hold=True), karpenter_node("a"), karpenter_node("b"))
    world.snapshot.change_node_pool(None, node_pool(**pool))
    world.converge()
    world.seconds = days * DAY
    world.converge()
    for name in "ab":
        world.remove_node(name)
    world.converge()
    return world


def test_each_held_node_that_expires_gets_one_successor_of_its_kind():
    world = lose_both(30)
    for name, waiting in (("c", 2), ("d", 1)):
        pending = [pod for pod in world.pods.values() if pod.needs_a_new_node]
        assert len(pending) == waiting
        assert {each.key for each in pending[0].scope.selector} >= {NODE_POOL, INSTANCE_TYPE}
        assert pending[0].avoids(pending[-1])
        world.add_node(karpenter_node(name, created=world.seconds))
        world.schedule()
        world.converge()

    assert {pod.node: pod.scope.pinned_node for pod in world.pods.values()} == {"c": "c", "d": "d"}
    assert world.status.node_sets is None


@pytest.mark.parametrize(("days", "pool"), [(29, {}), (30, {"expireAfter": "Never"})])
def test_a_held_node_that_goes_for_another_reason_gets_none(days, pool):
    assert lose_both(days, **pool).pods == {}


def test_a_successor_that_never_comes_is_given_up():
    world = lose_both(30)
    assert "Its node" not in world.plan().status.condition("Ready").message
    assert world.plan().next_change == records.at(31 * DAY)
    world.seconds += DAY
    world.converge()
    assert (world.pods, [key for key in world.plan().groups if key.anchor]) == ({}, [HOLD_ANCHORS])


def test_the_operator_wakes_before_a_held_node_expires():
    world = World(specs.anchors(hold=True), karpenter_node("a"))
    world.snapshot.change_node_pool(None, node_pool())
    world.converge()
    assert world.plan().next_change == records.at(30 * DAY - 900)
