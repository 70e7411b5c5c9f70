"""Which replica a workload's buffer pods stand for, and what status says of their room."""

import pytest
from msgspec.structs import replace

from bufferop.cluster.pod import Role
from bufferop.cluster.selectors import selector_of
from bufferop.cluster.workload import DisruptionBudget
from bufferop.planning.key import BUFFER_PODS
from tests.support import specs
from tests.support.following import following, node, replica
from tests.support.scenes import HOST, ZONE, containers, spread
from tests.support.views import PLACEHOLDER_LABEL
from tests.support.world import World

WEB = ("Deployment", "apps", "web")


def cpu_of(world):
    return world.plan().groups[BUFFER_PODS].group.template.requests["cpu"]


def effective(world):
    world.converge()
    return world.plan().status.condition("Effective")


@pytest.mark.parametrize(("now", "is_tried"), [("1", True), ("1", False), ("6", True)])
def test_a_replica_that_was_resized_does_not_stand_for_the_next(now, is_tried):
    world = following({"containers": containers("4")})
    if is_tried:
        world.snapshot.admitted_workloads[WEB] = replica(containers=containers("4"), nodeName="")

    world.put(replace(replica(containers=containers(now)), edited=True))

    assert cpu_of(world) == 4000


@pytest.mark.parametrize(
    ("youngest", "cores", "expected"),
    [
        ("950m", 8, 1000),
        ("1050m", 8, 1000),
        ("1050m", 4, 1050),
        ("800m", 8, 800),
        ("1200m", 8, 1200),
    ],
)
def test_a_small_difference_rolls_nothing_unless_it_costs_a_start(youngest, cores, expected):
    world = following({}, node("n", cores), number=2)
    world.put(replica(1))
    world.converge()

    world.put(replica(2, containers=containers(youngest)))

    assert cpu_of(world) == expected


def test_a_spread_over_hosts_asks_for_no_node_that_replicas_would_not_need():
    rule = {"topologySpreadConstraints": [spread(HOST)]}
    world = following(rule, node("a", 4), node("b", 4), node("empty", 4), number=4)
    world.put(*(replica(nodeName=name, **rule) for name in "ab" * 4))

    (rendered,) = (
        world.plan()
        .groups[BUFFER_PODS]
        .group.template.render("")["spec"]["topologySpreadConstraints"]
    )

    assert rendered["maxSkew"] == 5


@pytest.mark.parametrize(("per", "reason"), [(True, "GivesRoom"), (False, "VolumesNotModelled")])
def test_volumes_are_warned_of_only_while_a_zone_has_no_room(per, reason):
    volume = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    world = following(volume, node("n", 2), node("m", 2 if per else 1, "b"))
    world.put(replica(**volume), replica(nodeName="m", **volume))

    assert effective(world).reason == reason


def test_a_lost_zone_is_named_and_a_per_that_is_set_is_not_advised():
    rule = {"topologySpreadConstraints": [spread()]}
    nodes = [node("n"), node("m", zone="b"), replace(node("lost", zone="c"), usable=False)]
    world = following(rule, *nodes)
    pods = {"number": 4, "workload": {"name": "web", "namespace": "apps"}}
    world.edit({"bufferPods": pods | {"per": {"topologyKey": ZONE}}})

    found = effective(world)

    assert (found.reason, "No node in c is usable" in found.message) == ("RoomNotUsable", True)
    assert "bufferPods.per" not in found.message


@pytest.mark.parametrize(("replicas", "reason"), [(1, "GivesRoom"), (2, "RoomNotUsable")])
def test_a_soft_spread_that_the_buffer_overrides_is_reported(replicas, reason):
    spec = specs.with_pods(specs.fixed(2), per={"topologyKey": ZONE})
    world = World(spec, node("n", 16), node("m", 2, "b"))
    rule = {"topologySpreadConstraints": [spread(whenUnsatisfiable="ScheduleAnyway")]}
    world.put(*(replica(**rule) for _ in range(replicas)))

    assert effective(world).reason == reason


def test_a_budget_that_would_have_real_pods_evicted_first_is_reported():
    world = World(specs.fixed(2), node("n"))
    selector = selector_of({PLACEHOLDER_LABEL: "true"})
    world.snapshot.change_budget(None, DisruptionBudget("buffers", "keep", selector, True))
    assert effective(world).reason == "GivesRoom"

    world.add_class("urgent", 1000)

    assert effective(world).reason == "SparedInPreemption"


def test_a_node_that_is_being_removed_is_no_failure():
    world = World(specs.fixed(1), old := node("n"))
    world.converge()

    world.snapshot.change_node(old, replace(old, usable=False))

    assert world.plan().status.condition("Ready").reason == "WaitingForNodes"
    assert len(world.having(Role.BUFFER)) == 1
