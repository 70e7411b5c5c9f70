"""The one model of where a pod can run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from bufferop.cluster import decode
from bufferop.cluster.node import HOSTNAME_LABEL, Taint
from bufferop.cluster.node_info import NodeInfo
from bufferop.cluster.placement import Placement
from bufferop.cluster.pod import Role
from bufferop.cluster.quantity import parse_resources
from bufferop.cluster.scope import REQUIRED, Scope, Toleration
from bufferop.cluster.snapshot import Snapshot
from bufferop.scheduling.filters import fits, lacks_room, unfit_reason
from bufferop.scheduling.index import NodeIndex
from bufferop.scheduling.preemption import select_victims
from bufferop.scheduling.resources import count_fitting
from bufferop.scheduling.scale_up import NodeGroup, estimate_scale_up, groups_like
from tests.support import records, specs
from tests.support.records import node, workload
from tests.support.world import World

SIZES = st.tuples(st.integers(0, 8), st.integers(0, 32))


def sized(size, on=""):
    return workload(on, cpu=size[0], memory=f"{size[1]}Gi")


def avoiding(labels, **term):
    term |= {"labelSelector": {"matchLabels": labels}, "topologyKey": HOSTNAME_LABEL}
    manifest = records.pod_manifest(affinity={"podAntiAffinity": {REQUIRED: [term]}})
    return decode.full_pod(records.from_wire(manifest))


@pytest.mark.parametrize(
    ("info", "pod", "reason"),
    [
        (NodeInfo(node("a")), workload(cpu=12), None),
        (NodeInfo(node("a", usable=False)), workload(), "were unschedulable"),
        (NodeInfo(node("a", taints=(Taint("gpu", "NoSchedule"),))), workload(), "taint"),
        (
            NodeInfo(node("a")),
            replace(workload(), placement=Placement(Scope.of({"nodeSelector": {"a": "b"}}))),
            "node affinity/selector",
        ),
        (NodeInfo(node("a"), [workload(owner="DaemonSet")]), workload(cpu=12), "Insufficient cpu"),
        (NodeInfo(node("a")), workload(**{"a.b/gpu": 1}), "Insufficient a.b/gpu"),
        (NodeInfo(node("a"), [workload(cpu=0) for _ in range(110)]), workload(), "Too many pods"),
        (NodeInfo(node("a"), [workload(cpu=13)]), workload(cpu=0), None),
        (NodeInfo(node("a"), [workload()]), avoiding({}), "didn't match pod anti-affinity"),
        (NodeInfo(node("a"), [avoiding({})]), workload(), "existing pods anti-affinity"),
    ],
)
def test_each_filter_gives_its_reason(info, pod, reason):
    found = unfit_reason(pod, info)
    assert found is None if reason is None else reason in found


def by_name(operator, *names):
    key = "kubernetes.io/metadata.name"
    return {"matchExpressions": [{"key": key, "operator": operator, "values": names}]}


@pytest.mark.parametrize(
    ("term", "avoided"),
    [
        ({}, ["apps"]),
        ({"namespaces": ["x"]}, ["x"]),
        ({"namespaceSelector": {}}, ["apps", "x", "y"]),
        ({"namespaceSelector": by_name("NotIn", "x")}, ["apps", "y"]),
        ({"namespaces": ["x"], "namespaceSelector": by_name("In", "y")}, ["x", "y"]),
        # The labels of namespaces are not known, so no room is promised.
        ({"namespaceSelector": {"matchLabels": {"team": "a"}}}, ["apps", "x", "y"]),
    ],
)
def test_anti_affinity_holds_only_in_the_namespaces_of_its_term(term, avoided):
    pod, other = avoiding({"pod-template-hash": "x"}, **term), workload()
    others = [replace(other, namespace=name) for name in ("apps", "x", "y")]
    for one_fits_beside in (
        lambda each: fits(pod, NodeInfo(node("a"), [each])),
        lambda each: fits(each, NodeInfo(node("a"), [pod])),
    ):
        assert [each.namespace for each in others if not one_fits_beside(each)] == avoided


@pytest.mark.parametrize(
    ("message", "lacks"),
    [
        ("0/2 nodes are available: 2 Insufficient cpu.", True),
        ("0/1 nodes are available: 1 Too many pods.", True),
        ("no nodes available to schedule pods", True),
        ("1 node(s) didn't satisfy existing pods anti-affinity rules.", True),
        ("1 node(s) didn't match pod anti-affinity rules.", False),
        ('persistentvolumeclaim "x" not found', False),
    ],
)
def test_the_schedulers_message_tells_whether_a_pod_lacks_room(message, lacks):
    assert lacks_room(replace(workload(), status_message=message)) is lacks


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.none() | SIZES), max_size=20), SIZES)
def test_the_index_finds_exactly_the_nodes_that_fit_after_any_changes(changes, asked):
    snapshot, pod = Snapshot(), sized(asked)
    index = NodeIndex(snapshot)
    for name, size in changes:
        if size is None:
            old = snapshot.nodes.get(name)
            snapshot.change_node(old, None if old else node(name, 8))
        else:
            snapshot.change_pod(None, sized(size, name))
        expected = {info for info in map(snapshot.info, snapshot.nodes) if fits(pod, info)}
        assert set(index.fitting(pod)) == set(index.fitting(pod, emptiest_first=True)) == expected


@given(st.lists(st.tuples(st.sampled_from("ab-"), st.integers(1, 8)), max_size=8), st.booleans())
def test_the_index_keeps_its_order_across_the_taints_that_a_pod_tolerates(nodes, asks):
    snapshot, placement = Snapshot(), Placement(Scope(tolerations=(Toleration("a"),)))
    pod = replace(workload(), requests={"cpu": 1} if asks else {}, placement=placement)
    for at, (key, cores) in enumerate(nodes):
        taints = () if key == "-" else (Taint(key, "NoSchedule"),)
        snapshot.change_node(None, node(str(at), 9, taints=taints))
        snapshot.change_pod(None, replace(workload(), node=str(at), requests={"cpu": 1000 * cores}))
    fullest_first = sorted((cores for key, cores in nodes if key != "b"), reverse=True)
    for emptiest_first in (False, True):
        found = NodeIndex(snapshot).fitting(pod, emptiest_first=emptiest_first)
        used = [9 - info.free["cpu"] // 1000 for info in found]
        assert used == fullest_first[:: -1 if emptiest_first else 1]


@given(st.lists(SIZES, max_size=4), SIZES)
def test_the_count_of_pods_that_fit_is_the_number_that_the_filters_let_in(used, asked):
    infos = [NodeInfo(node("a", 8), [sized(size)]) for size in used]
    counted, placed = count_fitting(sized(asked).requests, [each.free for each in infos]), 0
    for info in infos:
        while fits(pod := sized(asked), info):
            info.add(pod)
            placed += 1
    assert counted == placed


@given(st.lists(SIZES, max_size=5), SIZES)
def test_a_pod_fits_without_its_victims_and_needs_each_of_them_gone(shapes, asked):
    placeholders = [replace(sized(each), role=Role.BUFFER, priority=-10) for each in shapes]
    info, pod = NodeInfo(node("a", 8), [workload(), *placeholders]), sized(asked)
    victims = select_victims(pod, info)
    assert (victims is not None) == fits(pod, info.without(placeholders))
    if victims is not None:
        assert fits(pod, info.without(victims))
        for spared in victims:
            assert not fits(pod, info.without(each for each in victims if each is not spared))


@given(st.lists(SIZES, max_size=12), st.integers(0, 5))
def test_a_scale_up_places_or_declines_every_pod_within_the_groups_headroom(sizes, headroom):
    pods = [sized(size) for size in sizes]
    found = estimate_scale_up(pods, [NodeGroup("small", NodeInfo(node("new", 6)), headroom)])
    assert sorted([*found.triggered, *found.declined]) == sorted(pod.uid for pod in pods)
    placed = sum(pod.requests["cpu"] for pod in pods if pod.uid in found.triggered)
    assert placed <= 6000 * found.add["small"] <= 6000 * headroom


def test_new_nodes_are_like_the_commonest_that_would_do():
    groups = groups_like(NodeInfo(node(name, cpu)) for name, cpu in (("a", 8), ("b", 4), ("c", 4)))
    assert estimate_scale_up([workload(cpu=3), workload(cpu=5)], groups).add == {"b": 1, "a": 1}


@pytest.mark.parametrize(
    ("nodes", "too_large"),
    [
        ([(4, 128), (32, 32)], "8 cpu and 64Gi memory"),
        ([(4, 16), (32, 32)], "64Gi memory"),
        ([(4, 128)], "8 cpu"),
        ([(4, 16), (32, 128)], None),
    ],
)
def test_status_names_only_what_makes_a_pod_too_large_for_every_node(nodes, too_large):
    world = World(specs.fixed(9, {"cpu": "8", "memory": "64Gi"}))
    for cpu, memory in nodes:
        allocatable = parse_resources({"cpu": cpu, "memory": f"{memory}Gi", "pods": 110})
        world.snapshot.change_node(None, replace(node(str(cpu)), allocatable=allocatable))
    world.converge()
    message = world.plan().status.condition("Ready").message
    assert f"A pod of {too_large} is larger" in message if too_large else "larger" not in message
