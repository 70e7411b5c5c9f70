"""Which nodes exist only for placeholders."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from bufferop.cluster import decode
from bufferop.cluster.pod import Role
from bufferop.cluster.snapshot import Snapshot
from bufferop.planning.cost.node_cost import nodes_only_for
from bufferop.simulation.autoscaler import Pool
from tests.support import records, specs
from tests.support.records import workload
from tests.support.world import World


def held(node, cpu, owner="a", role=Role.BUFFER):
    return replace(workload(node, cpu=str(cpu)), role=role, owner_uid=owner)


def only_for(owner, *pods, labels=()):
    """On nodes of 8 cores."""
    snapshot = Snapshot()
    for name in sorted({pod.node for pod in pods}):
        snapshot.change_node(None, records.node(name, 8, labels))
    for pod in pods:
        snapshot.change_pod(None, pod)
    own = [pod for pod in pods if pod.owner_uid == owner]
    return {node.name: share for node, share in nodes_only_for(own, snapshot)}


def test_a_node_counts_if_it_has_no_workload_or_its_pods_fit_on_a_fuller_one():
    pods = held("x", 6), held("y", 6), workload("y", cpu="2"), held("z", 4), workload("z", cpu="4")
    assert only_for("a", *pods) == {"x": 1, "y": 1}


def test_a_gap_on_a_node_without_placeholders_serves_once():
    pods = [held("x", 5), workload("x", cpu="3"), held("y", 4), workload("y", cpu="4")]
    assert only_for("a", *pods, workload("z", cpu="5")) == {"x": 1}


@pytest.mark.parametrize(
    "pod",
    [
        workload("x", owner=None),
        workload("x", cpu="4500m"),
        decode.full_pod(
            records.from_wire(records.pod_manifest(nodeName="x", nodeSelector={"disk": "ssd"}))
        ),
    ],
    ids=["no controller", "fits nowhere else", "selects another kind"],
)
def test_a_node_whose_pod_would_stay_does_not_count(pod):
    assert only_for("a", held("x", 2), pod, workload("y", cpu="5")) == {}


@pytest.mark.parametrize(
    ("labels", "nodes"), [({}, {}), ({"karpenter.sh/nodepool": "p"}, {"x": 1})]
)
def test_only_karpenter_removes_a_node_that_is_over_half_requested(labels, nodes):
    pods = [workload("x", cpu="2500m"), workload("x", cpu="2"), held("x", 2)]
    others = workload("y", cpu="5"), workload("z", cpu="5")
    assert only_for("a", *pods, *others, labels=labels) == nodes


def test_configs_share_a_node_by_what_they_take_of_it():
    pods = held("x", 1), held("x", 3, "b")
    assert [only_for(owner, *pods) for owner in "ab"] == [{"x": 0.25}, {"x": 0.75}]


@pytest.mark.parametrize("seed", range(30))
def test_no_node_is_paid_for_twice_and_the_workload_fits_on_the_rest(seed):
    draw, pods, names = random.Random(seed), [], [f"n{index}" for index in range(8)]
    for name in names:
        pods += [workload(name) for _ in range(draw.randrange(6))]
        pods += [held(name, 1, "a"), held(name, draw.randint(1, 2), "b")]
        pods += [held(name, 0, "c", Role.ANCHOR)]

    shares = Counter()
    for owner in "abc":
        shares.update(only_for(owner, *pods))

    assert list(shares.values()) == pytest.approx([1] * len(shares))
    assert sum(pod.role is Role.WORKLOAD for pod in pods) <= 8 * (len(names) - len(shares))


@pytest.mark.parametrize(("number", "nodes"), [(4, 0), (5, 1), (17, 2)])
def test_the_estimate_is_the_nodes_that_the_autoscaler_removes_without_the_buffer(number, nodes):
    pool = Pool("general", {"cpu": "12", "memory": "48Gi"}, min_size=0, max_size=20)
    spec = specs.fixed(number) | {"pricing": {"perHour": {"cpu": 1}}}
    world = World(spec, pool.node("busy"), pool=pool)
    world.put(workload("busy", cpu="8"))
    world.settle()
    cost, before = world.status.statistics.cost, len(world.snapshot.nodes)

    world.edit(spec | {"suspend": True})
    world.settle()

    assert before - len(world.snapshot.nodes) == nodes
    assert (cost.per_month, cost.nodes_per_month) == (number * 730, nodes * 12 * 730)
