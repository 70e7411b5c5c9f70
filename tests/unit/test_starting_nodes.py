"""A node is starting until its start-up taints are gone."""

import pytest
from msgspec.structs import replace

from bufferop.adaptive.starts import StartTracker
from bufferop.cli.commands.recommend.configs import recommend
from bufferop.cli.commands.recommend.evidence import Evidence
from bufferop.planning.inputs import ScaleUpEvent
from tests.support import records, specs
from tests.support.records import decoded_node, karpenter_node
from tests.support.world import World

STARTUP = "startup-taint.cluster-autoscaler.kubernetes.io/cni"
POOL = {"node-pool": "general"}
BEFORE_AND_AFTER = {
    "Cluster Autoscaler": (
        lambda name: decoded_node(name, labels=POOL, taints=["gpu", STARTUP]),
        lambda name: decoded_node(name, labels=POOL, taints=["gpu"]),
    ),
    "Karpenter": (
        lambda name: karpenter_node(name, initialized=False, taints=["gpu", "example.com/cni"]),
        lambda name: karpenter_node(name, taints=["gpu"]),
    ),
}
under_both = pytest.mark.parametrize(
    ("starting", "started"), BEFORE_AND_AFTER.values(), ids=BEFORE_AND_AFTER
)


@under_both
def test_it_is_not_usable_although_it_is_ready(starting, started):
    assert (starting("n").starting, starting("n").usable) == (True, False)
    assert (started("n").starting, started("n").usable) == (False, True)


def test_a_node_that_is_being_removed_is_not_starting():
    assert not decoded_node("n", taints=[STARTUP, "ToBeDeletedByClusterAutoscaler"]).starting
    assert not karpenter_node("n", initialized=False, unschedulable=True).starting


@under_both
def test_recommend_tolerates_only_the_taints_of_started_nodes(starting, started):
    world = World(specs.fixed(1), started("a"), starting("b"), starting("c"))
    world.put(records.workload("a"))

    (found,) = recommend(Evidence(world.state(installed=False), records.EPOCH), "buffers").items

    tolerations = found.proposal.manifest["spec"]["placeholderPod"]["tolerations"]
    assert [each["key"] for each in tolerations] == ["gpu"]


@under_both
@pytest.mark.parametrize("is_bound_first", [False, True])
def test_a_nodes_time_includes_its_start_up(starting, started, is_bound_first):
    tracker, pod = StartTracker(), replace(records.workload(), unschedulable=True)
    tracker.pod_changed(None, pod, 0)
    tracker.node_changed(None, starting("n"), 30)
    if not is_bound_first:
        tracker.node_changed(starting("n"), started("n"), 90)

    start = tracker.pod_changed(pod, replace(pod, node="n"), 90)

    assert (start.node_wait, start.waited) == (90, True)


@under_both
def test_a_placeholder_that_tolerates_the_taints_stays_but_is_no_room_yet(starting, started):
    world = World(specs.fixed(1, tolerations=[{"operator": "Exists"}]), started("n"))
    world.converge()
    world.snapshot.change_node(started("n"), starting("n"))

    assert not world.plan().has_writes
    assert "Node n is still starting" in world.status.condition("Ready").message


def ready_after(seconds, *nodes, events=(), waiting=()):
    """The Ready condition of a buffer pod of 2 cores that no autoscaler has answered."""
    world = World(specs.fixed(1, {"cpu": "2"}), decoded_node("full", 2, created=-3600), *nodes)
    world.put(records.workload("full"))
    world.converge()
    for pod in waiting:
        world.snapshot.change_pod(None, pod)
    world.seconds = seconds
    world.plan(scale_up_events=dict(events))
    return world.status.condition("Ready")


@pytest.mark.parametrize(
    ("node", "seconds", "reason"),
    [
        (decoded_node("n", taints=[STARTUP]), 120, "WaitingForNodes"),
        (decoded_node("n", taints=[STARTUP], ready=False), 120, "WaitingForNodes"),
        (karpenter_node("n", initialized=False, taints=["cni"]), 120, "WaitingForNodes"),
        (decoded_node("n", taints=[STARTUP]), 1000, "NoAutoscalerResponse"),
        (decoded_node("n", 1, taints=[STARTUP]), 120, "NoAutoscalerResponse"),
        (decoded_node("n", taints=[STARTUP, "gpu"]), 120, "NoAutoscalerResponse"),
    ],
    ids=["starting", "not ready", "uninitialized", "overdue", "too small", "for other pods"],
)
def test_silence_is_no_fault_while_a_starting_node_would_take_the_pod(node, seconds, reason):
    assert ready_after(seconds, node).reason == reason


def test_silence_is_no_fault_until_the_node_that_was_ordered_for_another_pod_has_come():
    other = replace(records.workload(), unschedulable=True)
    order = {other.uid: ScaleUpEvent(True, "pod triggered scale-up: [a]", records.at(-5))}
    arrived = decoded_node("new", 1, created=60)

    assert "triggered scale-up: [a]" in ready_after(120, events=order).message
    assert ready_after(120, arrived, events=order, waiting=[other]).reason == "WaitingForNodes"
    assert ready_after(120, arrived, events=order).reason == "NoAutoscalerResponse"
    assert ready_after(1000, events=order).reason == "NoAutoscalerResponse"
