"""`fill`: what a spare anchor requests, as the nodes of its pool come and go."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from bufferop.api.config import read_status
from bufferop.cluster.pod import Role
from bufferop.cluster.quantity import parse_resources
from bufferop.cluster.quota import Quota
from bufferop.planning.key import HOLD_ANCHORS, spare_anchors
from bufferop.planning.policy import Policy
from tests.support import records, specs
from tests.support.world import World

MIB, GIB = 2**20, 2**30
PLAIN = specs.anchors(count=specs.absolute(1))
FILL = specs.anchors(count=specs.absolute(1), fill=True)


def add(world, name, cpu=16, daemons="500m", *, busy=False, labels=(), **allocatable):
    node = records.node(name, cpu, labels, created=records.at(world.seconds))
    world.add_node(replace(node, allocatable=node.allocatable | parse_resources(allocatable)))
    if daemons:
        add_daemon(world, name, daemons)
    if busy:
        world.put(records.workload(name))


def add_daemon(world, node, cpu):
    daemon = records.workload(node, "DaemonSet", cpu=cpu)
    world.snapshot.change_pod(None, daemon)
    return daemon


def after(world, seconds=0):
    """The anchor's cores, and its node."""
    world.converge()
    world.seconds += seconds
    world.converge()
    (anchor,) = world.having(Role.ANCHOR)
    return anchor.requests["cpu"] / 1000, anchor.node


def pool_of_two(spec=FILL):
    world = World(spec)
    add(world, "busy", busy=True)
    add(world, "spare")
    world.converge()
    return world


def effective(world):
    condition = world.plan().status.condition("Effective")
    return condition.status, condition.reason


def test_it_requests_cpu_memory_and_devices_less_daemon_sets():
    limits = {"nodeAnchor": {"resources": {"limits": {"cpu": "10m"}}}}
    world = World(FILL | {"placeholderPod": limits})
    add(world, "a", **{"nvidia.com/gpu": 4, "vpc.amazonaws.com/pod-eni": 9, "hugepages-2Mi": "1Gi"})

    (container,) = world.plan().groups[spare_anchors()].group.template.spec["containers"]

    assert container["resources"] == {
        "requests": {"cpu": "15500m", "memory": "65504Mi", "nvidia.com/gpu": "4"},
        "limits": {"cpu": "15500m", "nvidia.com/gpu": "4"},
    }


def test_hold_anchors_are_as_they_were_and_a_pool_may_opt_out():
    pools = [specs.pool("x", specs.absolute(1)), specs.pool("y", specs.absolute(1), fill=False)]

    def hashes(**fill):
        world = World(specs.anchors(nodePools=pools, hold=True, **fill))
        for name in "xy":
            add(world, name, labels={"node-pool": name})
        return {key: each.group.template.hash for key, each in world.plan().groups.items()}

    plain, filled = hashes(), hashes(fill=True)
    assert [key for key in plain if plain[key] != filled[key]] == [spare_anchors("x")]
    assert HOLD_ANCHORS in plain


def test_in_a_mixed_pool_it_fills_the_commonest_busy_node():
    world = World(FILL)
    for index, cpu in enumerate((16, 16, 64, 2)):
        add(world, f"busy-{index}", cpu, busy=True)
    for index in range(3):
        add(world, f"empty-{index}", 2)
    assert after(world) == (15.5, "")


def test_each_zone_is_filled_by_its_own_nodes():
    world = World(specs.anchors(count=specs.absolute(1), fill=True, per=specs.per_zone()))
    for zone, cpu in (("a", 8), ("b", 16)):
        add(world, zone, cpu, labels={specs.ZONE: zone})
    world.converge()
    assert {p.node: p.requests["cpu"] for p in world.pods.values()} == {"a": 7500, "b": 15500}


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from([16, 32, 64]), st.booleans()), min_size=1, max_size=5))
def test_it_never_grows_from_the_nodes_that_it_causes(bought):
    world, last = World(FILL), "first"
    add(world, last, busy=True)
    for index, (cpu, others_leave) in enumerate(bought):
        assert after(world, 60) == (15.5, "")
        add(world, name := f"caused-{index}", cpu)
        if others_leave:
            world.remove(*(pod for pod in world.having(Role.WORKLOAD) if pod.node == last))
            world.remove_node(last)
        assert after(world, 3600) == (15.5, name)
        world.put(records.workload(last := name))
        world.remove(*world.having(Role.ANCHOR))


def test_a_node_that_came_for_an_anchor_does_not_count_if_a_real_pod_got_there_first():
    world = emptied()
    assert after(world, 60) == (15.5, "")
    add(world, "caused", 32)
    world.put(replace(records.workload("caused"), created=records.at(61)))
    assert after(world, 60) == (15.5, "")


def test_the_nodes_of_another_configs_spares_do_not_count():
    world = emptied()
    other = world.plan().groups[spare_anchors()].group.template
    add(world, "theirs", 32)
    theirs = records.placeholder(other, node="theirs", owner_uid="other", running=True)
    world.snapshot.change_pod(None, theirs)
    assert after(world, 60) == (15.5, "")


@pytest.mark.parametrize("busy", [True, False])
def test_it_follows_its_pool_to_larger_nodes(busy):
    world = pool_of_two()
    world.remove(*world.having(Role.WORKLOAD))
    add(world, "new", 32)
    add(world, "other", 32, busy=busy)
    world.seconds += 1
    for name in ("busy", "spare"):
        world.remove_node(name)

    assert [after(world, 29)[0], after(world, 1)[0]] == [15.5, 31.5]
    assert effective(world) == ("True", "GivesRoom")


def test_larger_nodes_that_are_few_or_soon_gone_change_nothing():
    world = pool_of_two()
    add(world, "one", 32, busy=True)
    assert after(world, 3600) == (15.5, "spare")
    add(world, "two", 32, busy=True)
    assert after(world, 20) == (15.5, "spare")
    world.remove(*(pod for pod in world.having(Role.WORKLOAD) if pod.node == "two"))
    assert after(world, 3600) == (15.5, "spare")


def test_in_one_node_group_it_follows_a_new_machine_type_with_no_real_pod():
    group = {"eks.amazonaws.com/nodegroup": "a"}
    world = World(FILL | {"placeholderPod": {"nodeSelector": group}})
    add(world, "old", labels=group)
    world.converge()
    world.remove_node("old")
    world.converge()
    add(world, "new", 32, labels=group)
    assert after(world, 30) == (31.5, "new")


def test_it_follows_its_pool_down_after_a_day():
    world = pool_of_two()
    world.remove(*world.having(Role.WORKLOAD))
    add(world, "small", 8, busy=True)
    assert [after(world, 86399)[0], after(world, 1)[0]] == [15.5, 7.5]


def test_a_node_whose_daemons_have_not_come_changes_nothing():
    world = pool_of_two()
    add(world, "new", daemons=None)
    assert after(world, 3600) == (15.5, "spare")

    world.remove(*world.having(Role.WORKLOAD))
    for name in ("busy", "spare"):
        world.remove_node(name)
    assert after(world, 20) == (15.5, "new")
    add_daemon(world, "new", "500m")
    assert after(world, 3600) == (15.5, "new")


def test_it_shrinks_at_once_with_a_larger_daemon_set_and_grows_back_after_it():
    world = pool_of_two()
    daemon = add_daemon(world, "spare", "1")
    assert after(world) == (14.5, "spare")

    world.snapshot.change_pod(daemon, None)
    assert world.plan().next_change == records.at(30)
    assert [after(world, 29), after(world, 1)] == [(14.5, "spare"), (15.5, "spare")]


@pytest.mark.parametrize("difference", [-20 * MIB, 200 * MIB])
def test_a_tiny_difference_rolls_no_anchor(difference):
    world = pool_of_two()
    before = world.having(Role.ANCHOR)
    add(world, "other", memory=64 * GIB + difference, busy=True)
    after(world, 3600)
    assert world.having(Role.ANCHOR) == before


def emptied():
    world = pool_of_two()
    world.remove(*world.having(Role.WORKLOAD))
    for name in ("busy", "spare"):
        world.remove_node(name)
    return world


def test_it_is_remembered_at_zero_nodes_through_a_suspension_and_a_restart():
    world = emptied()
    world.edit(FILL | {"suspend": True})
    world.converge()
    world.seconds += 30 * 86400
    world.status = read_status(json.dumps(world.status.manifest()).encode())
    world.edit(FILL)
    assert after(world) == (15.5, "")


def test_an_anchor_that_gets_no_node_settles_for_a_smaller_one_and_returns_to_its_size():
    world = emptied()
    add(world, "small", 8)
    assert [after(world, 599), after(world, 1)] == [(15.5, ""), (7.5, "small")]

    add(world, "large")
    assert after(world, 30) == (15.5, "large")


def test_at_zero_nodes_a_daemon_set_that_grew_unseen_does_not_leave_it_pending():
    world = emptied()
    assert after(world, 600) == (0, "")
    add(world, "new", daemons="2")
    assert after(world, 30) == (14, "new")


def test_it_is_plain_while_nothing_is_known():
    world = World(FILL)
    assert after(world) == (0, "")

    add(world, "first", 2)
    assert (after(world, 30), effective(world)) == ((1.5, "first"), ("True", "GivesRoom"))

    add(world, "busy", busy=True)
    assert after(world, 30) == (15.5, "")


def test_a_stored_request_above_the_stored_node_is_not_believed():
    world = pool_of_two()
    stored = world.status.manifest()
    stored["nodeSets"][0]["fill"]["requests"] = {"cpu": "999", "pods": "5"}
    world.status = read_status(json.dumps(stored).encode())
    assert after(world) == (15.5, "spare")


# With `fill` unset


def only_spares(spec=PLAIN, minor=34):
    world = World(spec)
    world.snapshot.version = (1, minor)
    add(world, "a")
    return world


@pytest.mark.parametrize(("minor", "cores"), [(31, 0), (32, 15.5), (35, 15.5), (36, 0)])
def test_it_fills_a_pool_of_spares_where_the_scheduler_would_forget_the_first_pod(minor, cores):
    world = only_spares(minor=minor)
    assert (after(world), effective(world)) == ((cores, "a"), ("True", "GivesRoom"))


def test_a_plain_anchor_stays_while_it_is_right_and_one_that_fills_stays_for_good():
    world = only_spares()
    add(world, "busy", busy=True)
    assert after(world, 3600) == (0, "a")

    world.remove(*world.having(Role.WORKLOAD))
    world.remove_node("busy")
    assert after(world) == (15.5, "a")
    filling = world.having(Role.ANCHOR)

    add(world, "busy-again", busy=True)
    world.snapshot.version = (1, 36)
    after(world, 3600)
    assert world.having(Role.ANCHOR) == filling


def test_a_pool_of_spares_that_moves_to_larger_nodes_is_filled_at_once():
    world = only_spares()
    world.converge()
    add(world, "new", 64)
    world.seconds += 1
    world.remove_node("a")
    assert (after(world), effective(world)) == ((63.5, "new"), ("True", "GivesRoom"))


def test_only_the_zone_that_has_only_spares_is_filled():
    world = World(specs.anchors(count=specs.absolute(1), per=specs.per_zone()))
    world.snapshot.version = (1, 34)
    for name in ("a", "b", "b-busy"):
        add(world, name, labels={specs.ZONE: name[0]}, busy="busy" in name)
    world.converge()
    assert {p.node: p.requests["cpu"] for p in world.having(Role.ANCHOR)} == {"a": 15500, "b": 0}


def test_fill_false_overrides_the_choice_and_is_named():
    world = only_spares()
    world.converge()
    world.edit(specs.anchors(count=specs.absolute(1), fill=False))
    assert (after(world), effective(world)[1]) == ((0, "a"), "SchedulerMayDelayFirstPods")
    assert "Remove nodeBuffer.fill" in world.status.condition("Effective").message


def test_it_fills_only_once_the_quota_has_room():
    world = only_spares()
    world.snapshot.change_quota(None, Quota("buffers", "team", {"cpu": 8000}, ()))
    assert after(world) == (0, "a")
    assert "ResourceQuota" in world.status.condition("Effective").message

    for left in (16000, 500):
        world.snapshot.change_quota(None, Quota("buffers", "team", {"cpu": left}, ()))
        assert after(world) == (15.5, "a")


def test_it_does_not_fill_if_the_quota_would_refuse_the_spares_of_a_later_window():
    window = specs.window("w", "2090-01-01T08:00", "1h", nodeBuffer={"count": specs.absolute(2)})
    world = only_spares(PLAIN | {"schedules": [window]})
    world.snapshot.change_quota(None, Quota("buffers", "team", {"cpu": 16000}, ()))
    assert after(world) == (0, "a")


@pytest.mark.parametrize(("cap", "cores"), [(8000, 0), (16000, 15500)])
def test_it_fills_only_within_the_operators_cap(cap, cores):
    world = only_spares()
    world.reconcile()
    world.schedule()
    planned = world.plan(Policy(max_requests=(("cpu", cap),)))
    assert planned.groups[spare_anchors()].group.template.requests["cpu"] == cores


@pytest.mark.parametrize(
    ("cpu", "anchor", "reason"),
    [("1", (15.5, "next"), "GivesRoom"), ("0", (0, "a"), "SpareNodeShared")],
)
def test_a_bare_pod_beside_the_anchor_makes_it_fill_if_that_helps(cpu, anchor, reason):
    world = only_spares(minor=36)
    world.converge()
    world.put(records.workload("a", owner=None, cpu=cpu))
    add(world, "next")
    assert (after(world), effective(world)[1]) == (anchor, reason)
