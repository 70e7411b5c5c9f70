"""Shrinking and rolling leave the pods as spread as they were."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bufferop.cluster.node import HOSTNAME_LABEL
from bufferop.planning.key import BUFFER_PODS
from tests.support import records, specs
from tests.support.specs import ZONE
from tests.support.world import World


def spec_of(number, constraints, **pod):
    own = {"topologySpreadConstraints": constraints}
    return specs.fixed(number, control=specs.NO_COOLDOWN, bufferPod=own, **pod)


def running(constraints, pods_by_node):
    """A node's name starts with its zone."""
    nodes = [records.node(n, 64, {ZONE: n[0], HOSTNAME_LABEL: n}) for n in pods_by_node]
    world = World(spec_of(sum(pods_by_node.values()), constraints), *nodes)
    template = world.memory().groups[BUFFER_PODS].template
    for node in Counter(pods_by_node).elements():
        world.put(records.placeholder(template, node=node, running=True, priority=-10))
    return world


def shrunk(constraints, pods_by_node, number):
    world = running(constraints, pods_by_node)
    world.edit(spec_of(number, constraints))
    world.reconcile()
    return Counter(pod.node for pod in world.pods.values())


def zones(pods_by_node):
    return Counter(node[0] for node in pods_by_node.elements())


@given(
    st.dictionaries(st.sampled_from(["a1", "a2", "b1", "b2", "c1"]), st.integers(1, 5), min_size=1),
    st.sampled_from(["DoNotSchedule", "ScheduleAnyway"]),
    st.data(),
)
def test_pods_go_only_from_the_fullest_zones(before, when, data):
    number = data.draw(st.integers(1, sum(before.values())))
    after = zones(shrunk([specs.spread(when=when)], before, number))

    assert after.total() == number
    assert all(after[zone] >= max(after.values()) - 1 for zone in zones(Counter(before)) - after)


@pytest.mark.parametrize("order", [1, -1])
def test_a_spread_over_zones_and_one_over_hosts_are_both_kept(order):
    constraints = [specs.spread(), specs.spread(HOSTNAME_LABEL, "ScheduleAnyway")][::order]
    after = shrunk(constraints, {"a1": 3, "a2": 3, "b1": 6}, 4)
    assert after == {"a1": 1, "a2": 1, "b1": 2}


def test_within_a_zone_nodes_are_still_emptied():
    assert shrunk([specs.spread()], {"a1": 1, "a2": 2, "b1": 3}, 4) == {"a2": 2, "b1": 2}


def test_a_step_of_a_roll_takes_from_every_zone():
    world = running([specs.spread()], {"a1": 10, "b1": 10, "c1": 10})
    world.edit(spec_of(30, [specs.spread()], labels={"edition": "2"}))

    assert sorted(pod.node for pod in world.plan().deletes) == ["a1", "b1", "c1"]
